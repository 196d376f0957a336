/* A Windows program with planted stacks. Its argument names the part to run. */
#include <stdio.h>
#include <string.h>
#include <windows.h>

#define APART __attribute__((noipa))

enum {
    WAIT_MS = 150
};

static volatile unsigned long long sink;
static CRITICAL_SECTION section;
static HANDLE event, reading, writing;

static long long cpu_ms(void)
{
    FILETIME unused, kernel, user;
    GetThreadTimes(GetCurrentThread(), &unused, &unused, &kernel, &user);
    return ((long long)kernel.dwLowDateTime + user.dwLowDateTime) / 10000;
}

/* A macro, so that the time is the caller's own. It counts CPU time, which a busy machine cannot shorten. */
#define FOR_CPU_MS(ms) for (long long end = cpu_ms() + (ms); cpu_ms() < end;)
#define COMPUTE(ms)                            \
    FOR_CPU_MS(ms)                             \
    for (int step = 0; step < 2000000; step++) \
    sink = sink * 3 + 1

APART static void rebuild_navmesh(void)
{
    COMPUTE(150);
}

/* It needs a frame register. */
APART static void with_scratch(size_t bytes, void (*run)(void))
{
    volatile char scratch[bytes];
    scratch[0] = 0;
    run();
    sink += scratch[0];
}

APART static void load_asset(void)
{
    Sleep(WAIT_MS);
    sink++;
}

APART static void await_event(void)
{
    WaitForSingleObject(event, WAIT_MS);
    sink++;
}

APART static void read_pipe(void)
{
    char byte;
    ReadFile(reading, &byte, 1, &(DWORD){0}, NULL);
}

APART static void take_lock(void)
{
    EnterCriticalSection(&section);
    LeaveCriticalSection(&section);
    sink++;
}

APART static DWORD WINAPI hold_up(void *is_holding)
{
    EnterCriticalSection(&section);
    SetEvent(is_holding);
    while (section.LockCount < 1)
        Sleep(1);
    Sleep(WAIT_MS);
    LeaveCriticalSection(&section);
    Sleep(2 * WAIT_MS);
    return !WriteFile(writing, "x", 1, &(DWORD){0}, NULL);
}

static void compute_and_wait(void)
{
    HANDLE is_holding = CreateEventA(NULL, FALSE, FALSE, NULL);
    event = CreateEventA(NULL, FALSE, FALSE, NULL);
    InitializeCriticalSection(&section);
    CreatePipe(&reading, &writing, NULL, 0);
    with_scratch(100, rebuild_navmesh);
    with_scratch(100, load_asset);
    await_event();
    CreateThread(NULL, 0, hold_up, is_holding, 0, NULL);
    WaitForSingleObject(is_holding, INFINITE);
    take_lock();
    read_pipe();
}

/* The two have frames of one size, and take turns at a call that is mostly over before its stack is read.
 * Each spends its time in a call of its own, so a stack that mixes them up is plain to see. */
APART static void query(BOOL wants_time)
{
    LARGE_INTEGER time;
    MEMORY_BASIC_INFORMATION memory;
    if (wants_time)
        QueryPerformanceCounter(&time);
    else
        VirtualQuery(&section, &memory, sizeof memory);
    sink++;
}

APART static void ask_time(void)
{
    for (int i = 0; i < 2000; i++)
        query(TRUE);
    sink++;
}

APART static void ask_memory(void)
{
    for (int i = 0; i < 100; i++)
        query(FALSE);
    sink++;
}

static char world[64 << 20];

APART static void read_world(HANDLE file)
{
    SetFilePointer(file, 0, NULL, FILE_BEGIN);
    ReadFile(file, world, sizeof world, &(DWORD){0}, NULL);
}

static void call_unix(void)
{
    FOR_CPU_MS(400)
    {
        ask_time();
        ask_memory();
    }
    HANDLE file = CreateFileA("world.bin", GENERIC_READ | GENERIC_WRITE, 0, NULL, CREATE_ALWAYS,
                              FILE_FLAG_DELETE_ON_CLOSE, NULL);
    SetFilePointer(file, sizeof world, NULL, FILE_BEGIN);
    SetEndOfFile(file);
    FOR_CPU_MS(400)
    read_world(file);
}

#define USE_LIBRARY(name)                           \
    HMODULE library = LoadLibraryA(name);           \
    FARPROC work = GetProcAddress(library, "work"); \
    printf("%p\n", (void *)library);                \
    FOR_CPU_MS(300) work();                         \
    FreeLibrary(library)

APART static void use_first(void)
{
    USE_LIBRARY("first.dll");
    sink++;
}

APART static void use_second(void)
{
    USE_LIBRARY("second.dll");
    sink++;
}

static volatile LONG faults, is_done;

static LONG WINAPI skip_instruction(EXCEPTION_POINTERS *exception)
{
    faults++;
    exception->ContextRecord->Rip += 2;
    return EXCEPTION_CONTINUE_EXECUTION;
}

static DWORD WINAPI spin_with_mark(void *is_spinning)
{
    __asm__ volatile("mov $0x600d, %%r12; movl $1, (%1); 1: cmpl $0, %0; je 1b"
                     :
                     : "m"(is_done), "r"(is_spinning)
                     : "r12", "memory");
    return 0;
}

static void WINAPI run_fiber(void *first)
{
    for (;;) {
        COMPUTE(20);
        SwitchToFiber(first);
    }
}

/* Wine does these with signals, on a signal stack from which it finds the thread's data. */
static void use_signals(void)
{
    AddVectoredExceptionHandler(TRUE, skip_instruction);
    for (int i = 0; i < 20000; i++)
        __asm__ volatile("ud2" : : : "memory");

    volatile LONG is_spinning = 0;
    HANDLE thread = CreateThread(NULL, 0, spin_with_mark, (void *)&is_spinning, 0, NULL);
    while (!is_spinning)
        Sleep(1);
    int marks = 0;
    for (int i = 0; i < 100; i++) {
        CONTEXT context = {.ContextFlags = CONTEXT_FULL};
        SuspendThread(thread);
        marks += GetThreadContext(thread, &context) && context.R12 == 0x600d;
        ResumeThread(thread);
        Sleep(1);
    }
    is_done = TRUE;
    WaitForSingleObject(thread, INFINITE);

    void *fiber = CreateFiber(0, run_fiber, ConvertThreadToFiber(NULL));
    for (int i = 0; i < 5; i++)
        SwitchToFiber(fiber);
    printf("%ld faults, %d marks\n", faults, marks);
}

int main(int count, char **words)
{
    const char *part = count > 1 ? words[1] : "";
    if (count > 2) { /* for a recorder to attach */
        puts("ready");
        fflush(stdout);
        getchar();
    }
    if (!strcmp(part, "stacks"))
        compute_and_wait();
    else if (!strcmp(part, "unix"))
        call_unix();
    else if (!strcmp(part, "libraries"))
        use_first(), use_second();
    else if (!strcmp(part, "signals"))
        use_signals();
    return 7;
}
