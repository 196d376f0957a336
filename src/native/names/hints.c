#include "native/names/hints.h"

#include "native/names/string_hints.h"
#include "native/names/symbol_name.h"

#include <ctype.h>
#include <fnmatch.h>
#include <xxhash.h>

enum {
    SAMPLED_STRETCHES = 64,
    STRETCH_BYTES = 8 << 10,
    /* A function that has this many of the sampled calls, and one in so many of them, is called everywhere.
     */
    COMMON_SIGHTINGS = 24,
    COMMON_SHARE = 400,
    MAX_CALL_NAME_BYTES = 96,
};

/* What any function may call, whatever its job. */
static bool is_plumbing(const char *symbol)
{
    static const char *const patterns[] = {"cxa_*",
                                           "Unwind_*",
                                           "stack_chk_*",
                                           "assert_*",
                                           "errno_location",
                                           "tls_get_addr",
                                           "ctype_*",
                                           "dynamic_cast",
                                           "popcount*",
                                           "Zn*",
                                           "Zd*",
                                           "ZSt*",
                                           "ZNSt*",
                                           "ZNKSt*",
                                           "ZNSs*",
                                           "pthread_self",
                                           "pthread_once",
                                           "pthread_getspecific",
                                           "pthread_*_unlock",
                                           "memcpy*",
                                           "memmove*",
                                           "memset*",
                                           "memcmp",
                                           "memchr",
                                           "bcmp",
                                           "str*cmp",
                                           "str*len",
                                           "str*chr",
                                           "st[rp]*cpy*",
                                           "str*cat*",
                                           "str*dup",
                                           "strstr",
                                           "strerror*",
                                           "wcs*",
                                           "*printf",
                                           "*printf_chk",
                                           "[cm]alloc",
                                           "realloc",
                                           "free",
                                           "abort",
                                           "exit",
                                           "*gettext",
                                           "*setjmp",
                                           "*longjmp*"};
    symbol += strspn(symbol, "_");
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if ((*patterns[i] == *symbol || !isalpha(*patterns[i])) && !fnmatch(patterns[i], symbol, 0))
            return true;
    return false;
}

/* Goes by the bytes alone. Few that only look like a call lead into the module. */
static void count_calls(struct hint_source *source, const struct module *module, uint64_t start,
                        size_t length)
{
    size_t available;
    const uint8_t *bytes = module_bytes_at(module, start, &available);
    int32_t distance;
    for (size_t at = 2; at + sizeof distance <= MIN(length, available); at++) {
        if (bytes[at - 1] != 0xe8 && (bytes[at - 1] != 0x15 || bytes[at - 2] != 0xff))
            continue;
        memcpy(&distance, bytes + at, sizeof distance);
        uint64_t target = start + at + sizeof distance + (uint64_t)distance;
        if (module_segment_at(module, target)) {
            map_put(&source->sightings, target, map_get(&source->sightings, target) + 1);
            source->all_sightings++;
        }
    }
}

static uint64_t hash_of(const char *name)
{
    return XXH3_64bits(name, strlen(name));
}

static void read_module(struct hint_source *source, Elf *elf, const struct stripped_code *code,
                        struct intern *texts)
{
    dynamic_links_read(&source->links, code->module, elf, texts);
    uint64_t start = code->bounds->items->start, length = array_last(code->bounds)->reach - start;
    uint64_t step = MAX(length / SAMPLED_STRETCHES, STRETCH_BYTES);
    for (uint64_t i = 0; i < SAMPLED_STRETCHES && i * step < length; i++)
        count_calls(source, code->module, start + i * step, MIN(length - i * step, STRETCH_BYTES));
    array_each (symbol, &code->symbols->symbols)
        if (symbol->is_function)
            map_put(&source->exported_names, hash_of(symbol->name), 1);
}

static const char *symbol_called(struct hint_source *source, const struct stripped_code *code,
                                 const struct code_call *call, struct intern *texts)
{
    struct destination to = (call->is_through_slot ? dynamic_links_slot : dynamic_links_follow)(
        &source->links, code->module, texts, call->target);
    if (to.kind == DESTINATION_IMPORT)
        return intern_text(texts, (uint32_t)to.value);
    const struct symbol *symbol =
        to.kind == DESTINATION_ADDRESS ? symbol_table_function_at(code->symbols, to.value) : NULL;
    return symbol && symbol->address == to.value ? symbol->name : NULL;
}

/* The fewer other places call a function, the more it tells. */
static void choose_calls(const struct hint_source *source, const struct code_references *references,
                         struct intern *texts, struct hints *out)
{
    struct best_texts best = {0};
    array_each (call, &references->calls) {
        uint32_t sightings = map_get(&source->sightings, call->target);
        if (!call->symbol || call->is_rare || call_is_check(call) ||
            (sightings >= COMMON_SIGHTINGS && sightings >= source->all_sightings / COMMON_SHARE))
            continue;
        if (!is_plumbing(call->symbol))
            best_texts_offer(&best, call->symbol, -(int64_t)sightings);
    }
    for (size_t i = 0, kept = 0; i < best.count; i++) {
        char *name = symbol_display_name(best.texts[i]);
        if (strlen(name) <= MAX_CALL_NAME_BYTES)
            out->calls[kept++] = intern_text(texts, intern_string(texts, name));
        free(name);
    }
}

size_t hints_find(struct hint_source *source, Elf *elf, const struct stripped_code *code,
                  const struct span *function, struct intern *texts, struct hints *out)
{
    if (!source->links.has_sections)
        read_module(source, elf, code, texts);
    struct code_references references = code_references_read(code, function);
    array_each (call, &references.calls)
        call->symbol = call->target ? symbol_called(source, code, call, texts) : NULL;
    choose_calls(source, &references, texts, out);
    string_hints_choose(&references, texts, out);
    /* That function lies elsewhere, and was inlined here. */
    if (out->own_name && map_get(&source->exported_names, hash_of(out->own_name)))
        out->own_name = NULL;
    code_references_free(&references);
    return references.read_bytes;
}

void hint_source_free(struct hint_source *source)
{
    dynamic_links_free(&source->links);
    map_free(&source->sightings);
    map_free(&source->exported_names);
}
