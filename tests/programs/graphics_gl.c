/* graphics_gl SCENARIO API COUNT draws COUNT frames. API is "glx" or "es". With LOOK_UP defined as "dlsym" or
 * "GetProcAddress", it finds its calls in that way. */
#define GL_GLEXT_PROTOTYPES
#include "scenarios.h"

#include <EGL/egl.h>
#include <GL/glx.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <time.h>

#define APART __attribute__((noinline))

enum {
    SIDE = 128
};

static bool is_es;
static int frame_count;
static Display *display;
static Window window;
static XVisualInfo *visual;
static EGLDisplay egl_display;
static EGLConfig egl_config;
static EGLSurface surface;

#ifdef LOOK_UP
static void *find(const char *name)
{
    if (!strcmp(LOOK_UP, "dlsym"))
        return dlsym(dlopen(is_es ? "libGLESv2.so.2" : "libGL.so.1", RTLD_NOW), name);
    return is_es ? (void *)eglGetProcAddress(name) : (void *)glXGetProcAddress((const GLubyte *)name);
}
#define GL(name) ((__typeof__(&gl##name))find("gl" #name))
#else
#define GL(name) gl##name
#endif

static void *make_context(void *shares_with)
{
    return is_es ? eglCreateContext(egl_display, egl_config, shares_with,
                                    (EGLint[]){EGL_CONTEXT_CLIENT_VERSION, 3, EGL_NONE})
                 : (void *)glXCreateContext(display, visual, shares_with, True);
}

static void use_context(void *context)
{
    REQUIRE(is_es ? eglMakeCurrent(egl_display, surface, surface, context)
                  : (EGLBoolean)glXMakeCurrent(display, window, context));
}

static void present(void)
{
    if (is_es)
        eglSwapBuffers(egl_display, surface);
    else
        glXSwapBuffers(display, window);
}

static void *open_window(void)
{
    REQUIRE((display = XOpenDisplay(NULL)));
    window = XCreateSimpleWindow(display, DefaultRootWindow(display), 0, 0, SIDE, SIDE, 0, 0, 0);
    XMapWindow(display, window);
    if (is_es) {
        EGLint count;
        REQUIRE(eglInitialize(egl_display = eglGetDisplay(display), NULL, NULL));
        REQUIRE(eglChooseConfig(
            egl_display, (EGLint[]){EGL_RED_SIZE, 8, EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_NONE},
            &egl_config, 1, &count));
        surface = eglCreateWindowSurface(egl_display, egl_config, window, NULL);
    } else {
        visual = glXChooseVisual(display, 0, (int[]){GLX_RGBA, GLX_DOUBLEBUFFER, None});
    }
    void *context = make_context(NULL);
    use_context(context);
    return context;
}

/* It writes each source into a file of that name, for the test to hash. */
static GLuint compile(GLenum stage, const char *name, const char *body)
{
    const char *parts[] = {"#version 300 es\nprecision highp float;\n", body};
    FILE *file = fopen(name, "w");
    REQUIRE(file && fprintf(file, "%s%s", parts[0], parts[1]) > 0 && !fclose(file));
    GLuint shader = GL(CreateShader)(stage);
    GL(ShaderSource)(shader, 2, parts, (GLint[]){-1, (GLint)strlen(body)});
    GL(CompileShader)(shader);
    return shader;
}

/* Each pixel takes that many steps. */
APART static GLuint make_program(const char *name, int steps)
{
    char body[512];
    snprintf(body, sizeof body,
             "out vec4 color; void main() { float a = gl_FragCoord.x; for (int i = 0; i < %d; i++) "
             "a = sin(a) + cos(a * gl_FragCoord.y); color = vec4(a, gl_FragCoord.xy / 128.0, 1); } // %s",
             steps, name);
    GLuint program = GL(CreateProgram)();
    GL(AttachShader)
    (program, compile(GL_VERTEX_SHADER, "vertex",
                      "void main() { gl_Position = vec4(gl_VertexID % 2 * 4 - 1, "
                      "gl_VertexID / 2 * 4 - 1, 0, 1); }"));
    GL(AttachShader)(program, compile(GL_FRAGMENT_SHADER, name, body));
    GL(LinkProgram)(program);
    return program;
}

static void draw(GLuint program)
{
    GL(UseProgram)(program);
    GL(DrawArrays)(GL_TRIANGLES, 0, 3);
}

static void push(const char *group)
{
    GL(PushDebugGroup)(GL_DEBUG_SOURCE_APPLICATION, 0, -1, group);
}

static unsigned char pixels[2048 * 1024 * 4];

static void print_state(void)
{
    unsigned sum = 0;
    GL(ReadPixels)(0, 0, SIDE, SIDE, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
    for (int i = 0; i < SIDE * SIDE * 4; i++)
        sum = sum * 31 + pixels[i];
    GLint program, depth;
    GL(GetIntegerv)(GL_CURRENT_PROGRAM, &program);
    GL(GetIntegerv)(GL_DEBUG_GROUP_STACK_DEPTH, &depth);
    printf("pixels %x program %d depth %d error %x\n", sum, program, depth, GL(GetError)());
}

/* Leaves nothing that the GPU has yet to finish or tell. */
static void finish(void)
{
    GL(Finish)();
    present();
}

static void calls(void)
{
    present();
    GLuint plain = make_program("plain", 1), water = make_program("water", 2), texture, buffer;
    GL(ObjectLabel)(GL_PROGRAM, water, 5, "water and more");
    GL(GenTextures)(1, &texture);
    GL(BindTexture)(GL_TEXTURE_2D, texture);
    GL(GenBuffers)(1, &buffer);
    GL(BindBuffer)(GL_ARRAY_BUFFER, buffer);
    for (int frame = 0; frame < frame_count; frame++) {
        GL(Clear)(GL_COLOR_BUFFER_BIT);
        draw(plain);
        draw(water);
        GL(TexImage2D)(GL_TEXTURE_2D, 0, GL_RGBA, 2048, 1024, 0, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
        GL(BufferData)(GL_ARRAY_BUFFER, 3000000, pixels, GL_STATIC_DRAW);
        GL(ReadPixels)(0, 0, 1024, 512, GL_RGBA, GL_UNSIGNED_BYTE, pixels);
        print_state();
        GL(DrawArrays)(GL_TRIANGLES, 0, -1); /* an error, which must stay the program's to find */
        present();
    }
    finish();
}

/* One number means the same program in the first two, and another in the third. */
static void contexts(void *first)
{
    void *sharing = make_context(first), *apart = make_context(NULL);
    GLuint shared = make_program("shared", 1);
    GL(Finish)();
    use_context(apart);
    REQUIRE(make_program("apart", 2) == shared);
    use_context(sharing);
    draw(shared);
    use_context(apart);
    draw(shared);
    use_context(first);
    draw(shared);
    finish();
}

static int64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* In every twentieth frame one pass is heavy. Prints the GPU's time for each frame, where the API tells it.
 */
static void passes(void)
{
    GLuint plain = make_program("plain", 8), heavy = make_program("heavy", 800), query;
    draw(plain);
    draw(heavy);
    GL(GenQueries)(1, &query);
    finish();
    for (int frame = 0; frame < frame_count; frame++) {
        int64_t start_ns = now_ns();
        if (!is_es)
            GL(BeginQuery)(GL_TIME_ELAPSED, query);
        push("world");
        GL(Clear)(GL_COLOR_BUFFER_BIT);
        draw(plain);
        GL(PopDebugGroup)();
        push("effects");
        push("bloom");
        draw(frame % 20 == 10 ? heavy : plain);
        GL(PopDebugGroup)();
        GL(PopDebugGroup)();
        GLuint gpu_ns = 0;
        if (!is_es) {
            GL(EndQuery)(GL_TIME_ELAPSED);
            GL(GetQueryObjectuiv)(query, GL_QUERY_RESULT, &gpu_ns);
        }
        printf("%u\n", gpu_ns);
        GL(Finish)();
        int64_t left_ns = start_ns + 8000000 - now_ns();
        usleep(left_ns > 0 ? (useconds_t)(left_ns / 1000) : 0);
        present();
    }
    finish();
}

/* A query must not land in a display list, nor its result in the program's buffer. */
static void traps(void)
{
    GLuint plain = make_program("plain", 1), list = glGenLists(1), buffer;
    static const uint64_t zeros[4];
    glGenBuffers(1, &buffer);
    glBindBuffer(GL_QUERY_BUFFER, buffer);
    glBufferData(GL_QUERY_BUFFER, sizeof zeros, zeros, GL_DYNAMIC_READ);
    present();
    glNewList(list, GL_COMPILE);
    glClear(GL_COLOR_BUFFER_BIT);
    glEndList();
    for (int frame = 0; frame < frame_count; frame++) {
        glCallList(list);
        draw(plain);
        print_state();
        present();
    }
    finish();
    GLint bound;
    uint64_t found[4];
    glGetIntegerv(GL_QUERY_BUFFER_BINDING, &bound);
    glGetBufferSubData(GL_QUERY_BUFFER, 0, sizeof found, found);
    REQUIRE(bound == (GLint)buffer && !memcmp(found, zeros, sizeof found) && !glGetError());
}

/* Prints the nanoseconds that a draw of nothing takes at best. */
static void draws(void)
{
    enum {
        DRAWS = 200000
    };
    __typeof__(&glDrawArrays) draw_arrays = GL(DrawArrays);
    draw(make_program("plain", 1));
    int64_t least_ns = INT64_MAX;
    for (int frame = 0; frame < frame_count; frame++) {
        int64_t start_ns = now_ns();
        for (int i = 0; i < DRAWS; i++)
            draw_arrays(GL_TRIANGLES, 0, 0);
        int64_t lasted_ns = now_ns() - start_ns;
        least_ns = lasted_ns < least_ns ? lasted_ns : least_ns;
        present();
    }
    printf("%f\n", (double)least_ns / DRAWS);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 4);
    is_es = !strcmp(argv[2], "es");
    frame_count = atoi(argv[3]);
    void *context = open_window();
    SCENARIO(calls)
    SCENARIO(passes)
    SCENARIO(traps)
    SCENARIO(draws)
    contexts(context);
}
