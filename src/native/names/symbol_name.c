#include "native/names/symbol_name.h"

#include "base/memory.h"
#include "native/names/msvc_name.h"

#include <demangle.h>

static bool is_number(const char *text, size_t length)
{
    return length && strspn(text, "0123456789") >= length;
}

static bool is_one_of(const char *word, size_t length, const char *const *words)
{
    for (; *words; words++)
        if (strlen(*words) == length && !memcmp(word, *words, length))
            return true;
    return false;
}

static size_t unversioned_length(const char *symbol)
{
    return strcspn(symbol, "@");
}

/* Works from the end, because Rust's and Go's names have dots of their own. */
static size_t strip_suffixes(const char *symbol, bool *is_fragment)
{
    static const char *const fragments[] = {"cold", "part", NULL};
    static const char *const clones[] = {"constprop", "isra",        "llvm",   "lto_priv", "localalias",
                                         "clone",     "specialized", "__uniq", NULL};
    size_t length = unversioned_length(symbol);
    for (const char *dot; (dot = memrchr(symbol, '.', length)) && dot != symbol;
         length = (size_t)(dot - symbol)) {
        size_t word_length = length - (size_t)(dot + 1 - symbol);
        if (is_one_of(dot + 1, word_length, fragments))
            *is_fragment = true;
        else if (!is_number(dot + 1, word_length) && !is_one_of(dot + 1, word_length, clones))
            break;
    }
    return length;
}

size_t symbol_stem_length(const char *symbol)
{
    bool is_fragment = false;
    return strip_suffixes(symbol, &is_fragment);
}

bool symbol_is_fragment(const char *symbol)
{
    bool is_fragment = false;
    strip_suffixes(symbol, &is_fragment);
    return is_fragment;
}

bool symbol_is_thunk(const char *symbol)
{
    static const char *const prefixes[] = {"_ZTh", "_ZTv", "_ZTc", "__x86_indirect_thunk",
                                           "__llvm_retpoline"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (!strncmp(symbol, prefixes[i], strlen(prefixes[i])))
            return true;
    return false;
}

static char *copy_stem(const char *symbol)
{
    return string_format("%.*s", (int)symbol_stem_length(symbol), symbol);
}

bool symbol_is_rust(const char *symbol)
{
    char *stem = copy_stem(symbol), *name = rust_demangle(stem, DMGL_NO_OPTS);
    bool is_rust = name != NULL;
    free(name);
    free(stem);
    return is_rust;
}

static void remove_abi_tags(char *name)
{
    for (char *tag, *end; (tag = strstr(name, "[abi:")) && (end = strchr(tag, ']'));)
        memmove(tag, end + 1, strlen(end + 1) + 1);
}

static char *demangle(const char *symbol, int cpp_options)
{
    if (symbol[0] == '?')
        return msvc_display_name(symbol);
    char *stem = copy_stem(symbol);
    /* Rust's legacy names are valid C++ ones too, so Rust goes first. */
    char *name = rust_demangle(stem, DMGL_NO_OPTS);
    if (!name && (name = cplus_demangle_v3(stem, cpp_options)))
        remove_abi_tags(name);
    if (!name) {
        static const char glibc_internal[] = "__GI_";
        size_t prefix = sizeof glibc_internal - 1;
        name = string_copy(strncmp(stem, glibc_internal, prefix) ? stem : stem + prefix);
    }
    free(stem);
    return name;
}

char *symbol_display_name(const char *symbol)
{
    return demangle(symbol, DMGL_ANSI);
}

char *symbol_name_with_parameters(const char *symbol)
{
    return demangle(symbol, DMGL_ANSI | DMGL_PARAMS | DMGL_RET_DROP);
}
