/* Wraps the functions that start a program, to give it a fit environment. Inside libc they call each other
 * directly, so each needs a wrapper. Where nothing must change, the call is passed on as it is. */
#include "target/preload/next_environment.h"
#include "target/preload/services.h"

#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef int exec_function(const char *path, char *const *arguments, char *const *variables);
typedef int exec_at_function(int fd, const char *path, char *const *arguments, char *const *variables,
                             int flags);
typedef __typeof__(posix_spawn) spawn_function;

/* Looked up at the start, since each child of fork() would have to fault libc's symbols in again. */
#define FOUND_EARLY(function)                                      \
    static __typeof__(&function) next_##function(void)             \
    {                                                              \
        return NEXT(function);                                     \
    }                                                              \
    __attribute__((constructor)) static void find_##function(void) \
    {                                                              \
        next_##function();                                         \
    }

FOUND_EARLY(execv)
FOUND_EARLY(execve)
FOUND_EARLY(execvp)
FOUND_EARLY(execvpe)

struct request {
    const char *path;
    char *const *arguments;
    exec_function *exec;

    int fd, flags;

    spawn_function *spawn;
    pid_t *pid;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
};

static int start_by_exec(char *const *variables, const void *context)
{
    const struct request *request = context;
    return request->exec(request->path, request->arguments, variables);
}

static int start_by_fexecve(char *const *variables, const void *context)
{
    const struct request *request = context;
    return NEXT(fexecve)(request->fd, request->arguments, variables);
}

/* glibc has this function from 2.34 on. */
static int start_by_execveat(char *const *variables, const void *context)
{
    const struct request *request = context;
    exec_at_function *next = (exec_at_function *)next_function_beside("fexecve", "execveat");
    return next ? next(request->fd, request->path, request->arguments, variables, request->flags)
                : (int)syscall(SYS_execveat, request->fd, request->path, request->arguments, variables,
                               request->flags);
}

static int start_by_spawn(char *const *variables, const void *context)
{
    const struct request *request = context;
    return request->spawn(request->pid, request->path, request->actions, request->attributes,
                          request->arguments, variables);
}

static int pass_on(char *const *variables, int (*start)(char *const *, const void *), struct request request)
{
    return environment_is_fit(variables) ? start(variables, &request)
                                         : with_fit_environment(variables, start, &request);
}

static int exec_with(exec_function *exec, const char *path, char *const *arguments, char *const *variables)
{
    return pass_on(variables, start_by_exec,
                   (struct request){.path = path, .arguments = arguments, .exec = exec});
}

/* Not inlined, so that the usual case is a tail call and leaves no frame of ours in a waiting thread's stack.
 */
__attribute__((noinline)) static int spawn_changed(spawn_function *spawn, pid_t *pid, const char *path,
                                                   const posix_spawn_file_actions_t *actions,
                                                   const posix_spawnattr_t *attributes,
                                                   char *const *arguments, char *const *variables)
{
    struct request request = {
        .path = path, .arguments = arguments, .spawn = spawn, .actions = actions, .attributes = attributes};
    request.pid = pid;
    return with_fit_environment(variables, start_by_spawn, &request);
}

static int exec_list(exec_function *exec, const char *path, const char *first, va_list rest,
                     bool has_variables)
{
    va_list counted;
    va_copy(counted, rest);
    size_t count = 1;
    for (const char *word = first; word; word = va_arg(counted, char *))
        count++;
    va_end(counted);
    char *arguments[count];
    arguments[0] = (char *)first;
    for (size_t i = 1; i < count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec_with(exec, path, arguments, has_variables ? va_arg(rest, char *const *) : environ);
}

#define WRAP_LIST(function, exec, has_variables)                             \
    EXPORTED int function(const char *path, const char *first, ...)          \
    {                                                                        \
        va_list rest;                                                        \
        va_start(rest, first);                                               \
        int rc = exec_list(next_##exec(), path, first, rest, has_variables); \
        va_end(rest);                                                        \
        return rc;                                                           \
    }

#define WRAP_SPAWN(function)                                                                       \
    EXPORTED int function(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions, \
                          const posix_spawnattr_t *attributes, char *const *arguments,             \
                          char *const *variables)                                                  \
    {                                                                                              \
        spawn_function *next = NEXT(function);                                                     \
        if (environment_is_fit(variables))                                                         \
            return next(pid, path, actions, attributes, arguments, variables);                     \
        return spawn_changed(next, pid, path, actions, attributes, arguments, variables);          \
    }

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones */
WRAP_LIST(execl, execve, false)
WRAP_LIST(execle, execve, true)
WRAP_LIST(execlp, execvpe, false)
WRAP_SPAWN(posix_spawn)
WRAP_SPAWN(posix_spawnp)

#ifdef __x86_64__
/* The older versions run a script that has no #! line. Programs that ask for those get them from libc. */
__asm__(".symver posix_spawn, posix_spawn@@@GLIBC_2.15\n"
        ".symver posix_spawnp, posix_spawnp@@@GLIBC_2.15");
#endif

EXPORTED int execve(const char *path, char *const *arguments, char *const *variables)
{
    return exec_with(next_execve(), path, arguments, variables);
}

EXPORTED int execvpe(const char *file, char *const *arguments, char *const *variables)
{
    return exec_with(next_execvpe(), file, arguments, variables);
}

EXPORTED int execv(const char *path, char *const *arguments)
{
    return environment_is_fit(environ) ? next_execv()(path, arguments)
                                       : exec_with(next_execve(), path, arguments, environ);
}

EXPORTED int execvp(const char *file, char *const *arguments)
{
    return environment_is_fit(environ) ? next_execvp()(file, arguments)
                                       : exec_with(next_execvpe(), file, arguments, environ);
}

EXPORTED int fexecve(int fd, char *const *arguments, char *const *variables)
{
    return pass_on(variables, start_by_fexecve, (struct request){.arguments = arguments, .fd = fd});
}

EXPORTED int execveat(int fd, const char *path, char *const *arguments, char *const *variables, int flags)
{
    return pass_on(variables, start_by_execveat,
                   (struct request){.path = path, .arguments = arguments, .fd = fd, .flags = flags});
}

EXPORTED int system(const char *command)
{
    drop_unreadable_preloads();
    return NEXT(system)(command);
}

EXPORTED FILE *popen(const char *command, const char *mode)
{
    drop_unreadable_preloads();
    return NEXT(popen)(command, mode);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
