/* Gives wrappers to programs that look their graphics calls up. Every other lookup goes to the loader as a
 * tail call, because RTLD_NEXT and RTLD_DEFAULT take their meaning from the return address. */
#include "target/graphics/library.h"
#include "target/graphics/wrappers.h"
#include "target/preload/java_vm.h"
#include "target/preload/loader.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <string.h>

#if __has_attribute(musttail)
#define TAIL_CALL __attribute__((musttail))
#else
#define TAIL_CALL
#endif
#define INTERPOSER \
    __attribute__((visibility("default"), no_instrument_function, no_profile_instrument_function))

struct request {
    enum call call;
    const char *name;
    const char *version;
    const void *return_address;
};

struct answer {
    bool is_given; /* else the loader gives it, with its own error message */
    void *function;
};

static const struct answer ask_loader = {false, NULL};

/* The plain name would mean the first dlsym() in the process. */
static dlsym_function own_dlsym __attribute__((alias("dlsym"), nothrow, nonnull(2)));

static struct answer wrapped(const struct request *request, void *function)
{
    return (struct answer){true, function ? wrapper_around(request->call, function, request->return_address)
                                          : NULL};
}

static struct answer in_default_scope(const struct request *request)
{
    struct module hooks = module_of_hooks();
    void *function = loader_find(RTLD_DEFAULT, request->name, request->version);
    bool sees_hooks = module_holds(hooks, function);
    if (sees_hooks)
        function = loader_find_next(request->name, request->version);
    /* Whichever comes first is what the program is linked to, and the two addresses should be equal. */
    if (function && module_at(function).position < hooks.position)
        return ask_loader;
    if (function && !request->version)
        return (struct answer){true, wrapper_exported(request->call)};
    if (!function)
        function = loader_find_from(module_at(request->return_address), request->name, request->version);
    if (function)
        return wrapped(request, function);
    return sees_hooks ? wrapped(request, loader_find_next(request->name, request->version)) : ask_loader;
}

/* Before glibc 2.36, RTLD_NEXT also found symbols that have no default version. */
static bool next_may_see_hooks(const struct request *request)
{
    return request->version ? is_same_name(request->version, SDL3_SYMBOL_VERSION)
                            : strverscmp(gnu_get_libc_version(), "2.36") < 0;
}

static struct answer after_caller(const struct request *request)
{
    unsigned caller = module_at(request->return_address).position;
    /* Only a search that would come to the hooks next is answered here. */
    if (!caller || modules_define(request->name, caller).first_position != module_of_hooks().position)
        return ask_loader;
    void *function = loader_find_next(request->name, request->version);
    return function || next_may_see_hooks(request) ? wrapped(request, function) : ask_loader;
}

static struct answer in_library(const struct request *request, void *handle)
{
    void *function = loader_find(handle, request->name, request->version);
    /* The handle of the program stands for the global scope, which has the hooks in it. */
    if (function == wrapper_exported(request->call))
        function = loader_find_next(request->name, request->version);
    return wrapped(request, function);
}

/* What the hooks cannot see may be in the caller's own scope. */
static struct answer of_opengl(const struct request *request, void *handle)
{
    void *function = loader_find(handle, request->name, NULL);
    return function ? (struct answer){true, graphics_library->wrapper_around(request->name, function,
                                                                             request->return_address)}
                    : ask_loader;
}

/* A library that replaces dlsym() must find the next one by its version, which would pass over this one. */
static bool wants_next_dlsym(void *handle, const struct request *request)
{
    if (handle != RTLD_NEXT || !request->version || !is_same_name(request->name, "dlsym"))
        return false;
    unsigned caller = module_at(request->return_address).position;
    return caller && modules_define("dlsym", caller).first_position == module_of_hooks().position &&
           loader_find_next("dlsym", request->version);
}

/* Not inlined, as a local whose address is taken would cost the callers their tail call. */
__attribute__((noinline)) static struct answer answer_lookup(void *handle, const char *name,
                                                             const char *version, const void *return_address)
{
    struct request request = {call_named(name), name, version, return_address};
    if (wants_next_dlsym(handle, &request))
        return (struct answer){true, (void *)own_dlsym};
    void *create = handle != RTLD_NEXT && !version && is_same_name(name, CREATE_JAVA_VM)
                       ? loader_find(handle, name, NULL)
                       : NULL;
    if (create)
        return (struct answer){true, java_vm_wrapper(create)};
    if (request.call == CALL_COUNT &&
        (handle == RTLD_NEXT || version || !graphics_library || !may_be_of_opengl(name)))
        return ask_loader;
    int callers_errno = errno;
    struct answer answer = request.call == CALL_COUNT ? of_opengl(&request, handle)
                           : handle == RTLD_DEFAULT   ? in_default_scope(&request)
                           : handle == RTLD_NEXT      ? after_caller(&request)
                                                      : in_library(&request, handle);
    errno = callers_errno;
    return answer;
}

INTERPOSER void *dlsym(void *restrict handle, const char *restrict name)
{
    struct answer answer = answer_lookup(handle, name, NULL, __builtin_return_address(0));
    if (answer.is_given)
        return answer.function;
    TAIL_CALL return loader_dlsym()(handle, name);
}

INTERPOSER void *dlvsym(void *restrict handle, const char *restrict name, const char *restrict version)
{
    struct answer answer = answer_lookup(handle, name, version, __builtin_return_address(0));
    if (answer.is_given)
        return answer.function;
    TAIL_CALL return loader_dlvsym()(handle, name, version);
}
