#include "native/modules/system_code.h"

#include "base/memory.h"

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (!strncmp(text, *prefixes, strlen(*prefixes)))
            return true;
    return false;
}

static const char *after_parts(const char *path, int parts)
{
    while (parts-- && *path)
        path = strchrnul(path + 1, '/');
    return path;
}

/* Sandboxes and package stores hold whole systems, or parts of one, in folders of their own. */
static const char *inside_root(const char *path)
{
    static const struct {
        const char *prefix;
        int parts;
    } roots[] = {
        {"/run/host/", 2},             /* Flatpak and Steam */
        {"/run/gfx/", 3},              /* Steam, for drivers that are not the host's */
        {"/var/lib/snapd/hostfs/", 4}, /* Snap */
        {"/var/lib/snapd/snap/", 6},   /* where there is no /snap */
        {"/var/lib/snapd/", 3},        /* the host's NVIDIA driver */
        {"/snap/", 3},
        {"/nix/store/", 3},
        {"/gnu/store/", 3}, /* Guix */
    };
    for (size_t i = 0; i < COUNT_OF(roots); i++)
        if (!strncmp(path, roots[i].prefix, strlen(roots[i].prefix)))
            path = after_parts(path, roots[i].parts);
    return path;
}

/* A snap gets its runtime and its drivers from others, mounted at a folder inside it. */
static bool is_lent_to_snap(const char *path)
{
    return !strncmp(path, "/snap/", strlen("/snap/")) && strstr(path, "/usr/lib/");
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
    return starts_with_any(inside_root(path), folders) || is_lent_to_snap(path) ||
           strstr(path, "/wine/x86_64-unix/") || starts_with_any(slash ? slash + 1 : path, runtimes);
}

bool is_windows_library(const char *path)
{
    /* Proton keeps its Direct3D layers in folders beside Wine's, and games bring their compiler's runtime. */
    static const char *const folders[] = {"/windows/system32/", "/windows/winsxs/", "/lib/wine/",
                                          "/lib64/wine/"};
    static const char *const runtimes[] = {"ucrtbase",  "vcruntime", "msvcp",   "msvcr",
                                           "libgcc_s_", "libstdc++", "libc++.", "libwinpthread"};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (strcasestr(path, folders[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        if (!strncasecmp(basename(path), runtimes[i], strlen(runtimes[i])))
            return true;
    return false;
}

bool is_system_source(const char *path)
{
    static const char *const folders[] = {
        "/usr/include/", "/usr/lib/gcc/", "/usr/lib/llvm",   "/usr/lib/clang/",
        "/rustc/",       "/rust/deps/",   "/usr/src/rustc-", NULL};
    return starts_with_any(path, folders) || strstr(path, "/include/c++/") ||
           (inside_root(path) != path && !strncmp(inside_root(path), "/include/", strlen("/include/"))) ||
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
    static const char *const prefixes[] = {
        "std::",          "__gnu_cxx::",       "__cxxabiv1::", "__rust", "__tmainCRTStartup",
        "mainCRTStartup", "WinMainCRTStartup", "___chkstk",    NULL};
    return starts_with_any(name, prefixes) || !strcmp(name, "_start") ||
           (is_rust && is_rust_library_function(name));
}

bool is_go_library_function(const char *name)
{
    static const char roots[] =
        " archive bufio bytes cmp compress container context crypto database debug embed encoding errors "
        "expvar"
        " flag fmt go hash html image index internal io iter log maps math mime net os path plugin reflect"
        " regexp runtime slices sort strconv strings sync syscall testing text time type unicode unique "
        "vendor"
        " weak ";
    size_t length = strcspn(name, "./:");
    if (!name[length]) /* the runtime's assembly */
        return true;
    /* A module's path starts with a host, such as go.uber.org or text.example.com. */
    if (name[length] == '.' && name[strcspn(name, "/[(")] == '/')
        return false;
    for (const char *at = roots; length && (at = memmem(at + 1, strlen(at + 1), name, length));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

bool is_reserved_name(const char *name)
{
    static const char *const prefixes[] = {"__", "_IO_", "_dl_", "_int_", "_Unwind_", NULL};
    return starts_with_any(name, prefixes);
}

bool is_judders_own(const char *module_name, const char *source_path)
{
    return !strncmp(module_name, "libjudder", strlen("libjudder")) ||
           !strcmp(basename(source_path), "judder.h");
}
