#include "symbols/system_code.h"

#include <string.h>

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (!strncmp(text, *prefixes, strlen(*prefixes)))
            return true;
    return false;
}

bool is_system_library(const char *path)
{
    static const char *const folders[] = {"/usr/lib/", "/usr/lib64/", "/usr/lib32/", "/lib/",     "/lib64/",
                                          "/lib32/",   "[vdso]",      "[vsyscall]",  "[uprobes]", NULL};
    /* Toolchains and bundled programs keep their own copies of these elsewhere. */
    static const char *const runtimes[] = {
        "libc.so",  "libm.so", "libpthread.so", "libgcc_s.so", "libstdc++.so", "libc++.so", "libc++abi.so",
        "ld-linux", "ld-musl", "libstd-",       NULL};
    const char *slash = strrchr(path, '/');
    return starts_with_any(path, folders) || starts_with_any(slash ? slash + 1 : path, runtimes);
}

bool is_system_source(const char *path)
{
    static const char *const folders[] = {
        "/usr/include/", "/usr/lib/gcc/", "/usr/lib/llvm",   "/usr/lib/clang/",
        "/rustc/",       "/rust/deps/",   "/usr/src/rustc-", NULL};
    return starts_with_any(path, folders) || strstr(path, "/include/c++/") ||
           strstr(path, "/lib/rustlib/src/rust/library/");
}

static bool is_rust_library_function(const char *name)
{
    static const char *const crates[] = {"core::", "alloc::", "std::", "hashbrown::", NULL};
    /* In <Type as Trait>::method, either half may be the program's. */
    const char *trait = name[0] == '<' ? strstr(name, " as ") : NULL;
    if (trait && !starts_with_any(trait + strlen(" as "), crates))
        return false;
    /* A type without a path is a primitive or a parameter: <u64 as Display>, <&T as Debug>, <[u8]>::len. */
    const char *path = strstr(name, "::");
    if (name[0] == '<' && path && (trait ? path > trait : path[-1] == '>'))
        return true;
    const char *type = name + strspn(name, "<&");
    if (starts_with_any(type, (const char *const[]){"mut ", "dyn ", NULL}))
        type += strlen("mut ");
    return starts_with_any(type, crates);
}

bool is_system_function(const char *name, bool is_rust)
{
    static const char *const prefixes[] = {"std::", "__gnu_cxx::", "__cxxabiv1::", "__rust", NULL};
    return starts_with_any(name, prefixes) || !strcmp(name, "_start") ||
           (is_rust && is_rust_library_function(name));
}

bool is_reserved_name(const char *name)
{
    static const char *const prefixes[] = {"__", "_IO_", "_dl_", "_int_", "_Unwind_", NULL};
    return starts_with_any(name, prefixes);
}
