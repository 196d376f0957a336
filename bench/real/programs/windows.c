/* A Windows game with OpenGL, which plants its hitches in turn and writes down when each happened. */
#include <stdio.h>
#include <windows.h>

#include <GL/gl.h>

#define APART __attribute__((noipa))
#define PLANT(function)     \
    {                       \
#function, function \
    }

enum {
    WARM_UP_FRAMES = 30,
    FRAMES_BETWEEN = 15,
    ROUNDS = 3
};

static volatile unsigned long long sink;
static HANDLE has_job, is_done;
static CRITICAL_SECTION world_lock;
static void (*volatile job)(void);

#define COMPUTE(steps)                         \
    for (int step = 0; step < (steps); step++) \
    sink = sink * 3 + 1

static long long now_ns(void)
{
    LARGE_INTEGER count, frequency;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&frequency);
    return count.QuadPart * (1000000000 / frequency.QuadPart);
}

APART static void rebuild_navmesh(void)
{
    COMPUTE(30000000);
}

APART static void load_asset(void)
{
    Sleep(40);
}

APART static void build_chunk(void)
{
    COMPUTE(30000000);
    SetEvent(is_done);
}

APART static void pack_world(void)
{
    EnterCriticalSection(&world_lock);
    SetEvent(is_done);
    COMPUTE(30000000);
    LeaveCriticalSection(&world_lock);
}

static DWORD WINAPI work(void *unused)
{
    while (WaitForSingleObject(has_job, INFINITE) == WAIT_OBJECT_0)
        job();
    return unused != NULL;
}

APART static void await_chunk(void)
{
    job = build_chunk;
    SetEvent(has_job);
    WaitForSingleObject(is_done, INFINITE);
}

APART static void move_player(void)
{
    job = pack_world;
    SetEvent(has_job);
    WaitForSingleObject(is_done, INFINITE);
    EnterCriticalSection(&world_lock);
    LeaveCriticalSection(&world_lock);
}

static HDC open_window(void)
{
    HDC screen =
        GetDC(CreateWindowA("STATIC", "game", WS_POPUP | WS_VISIBLE, 0, 0, 320, 240, NULL, NULL, NULL, NULL));
    PIXELFORMATDESCRIPTOR format = {.nSize = sizeof format,
                                    .nVersion = 1,
                                    .dwFlags = PFD_DRAW_TO_WINDOW | PFD_SUPPORT_OPENGL | PFD_DOUBLEBUFFER,
                                    .cColorBits = 32};
    SetPixelFormat(screen, ChoosePixelFormat(screen, &format), &format);
    return wglMakeCurrent(screen, wglCreateContext(screen)) ? screen : NULL;
}

int main(void)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } plants[] = {PLANT(rebuild_navmesh), PLANT(load_asset), PLANT(await_chunk), PLANT(move_player)};
    const int plant_count = ARRAYSIZE(plants);
    HDC screen = open_window();
    FILE *truth = fopen("truth.txt", "ab");
    if (!screen || !truth)
        return 1;
    has_job = CreateEventA(NULL, FALSE, FALSE, NULL);
    is_done = CreateEventA(NULL, FALSE, FALSE, NULL);
    InitializeCriticalSection(&world_lock);
    CreateThread(NULL, 0, work, NULL, 0, NULL);
    for (int frame = -WARM_UP_FRAMES; frame < ROUNDS * plant_count * FRAMES_BETWEEN; frame++) {
        for (MSG message; PeekMessageA(&message, NULL, 0, 0, PM_REMOVE);)
            DispatchMessageA(&message);
        if (frame >= 0 && frame % FRAMES_BETWEEN == 0) {
            int number = frame / FRAMES_BETWEEN % plant_count;
            long long start_ns = now_ns();
            plants[number].run();
            fprintf(truth, "%s %lld %lld\n", plants[number].name, start_ns, now_ns());
        }
        glClear(GL_COLOR_BUFFER_BIT);
        Sleep(14);
        SwapBuffers(screen);
    }
    return fclose(truth);
}
