#include "capture/read/code_facts.h"

#include <limits.h>

enum {
    MAX_HINT_BYTES = 256,
    MAX_BUILD_ID_DIGITS = 128,
};

static bool is_build_id(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdef");
    return !text[digits] && digits % 2 == 0 && digits <= MAX_BUILD_ID_DIGITS;
}

/* A fact whose string was lost, or that no recorder would have written, is unknown. */
static uint32_t text_of_fact(const struct capture *capture, size_t fact, uint32_t string_id)
{
    uint32_t number = capture_text_of_string(capture, string_id);
    const char *text = capture_text(capture, number);
    size_t limit = fact == FACT_PATH ? PATH_MAX : MAX_HINT_BYTES;
    bool is_sound = number != capture->unknown_text && strnlen(text, limit + 1) <= limit &&
                    (fact != FACT_BUILD_ID || is_build_id(text));
    return is_sound ? number : 0;
}

void capture_take_code_facts(struct capture *capture, uint32_t site, const struct code_facts *stored)
{
    uint32_t number = map_get(&capture->code_facts_index, site);
    if (!number && !code_facts_exist(stored))
        return;
    if (!number) {
        number = (uint32_t)capture->code_facts.count + 1;
        array_extend(&capture->code_facts, number);
        map_put(&capture->code_facts_index, site, number);
    }
    for (size_t i = 0; i < FACTS; i++)
        capture->code_facts.items[number - 1].strings[i] = text_of_fact(capture, i, stored->strings[i]);
}

struct code_facts capture_code_facts(const struct capture *capture, uint32_t site)
{
    uint32_t number = map_get(&capture->code_facts_index, site);
    return number ? capture->code_facts.items[number - 1] : (struct code_facts){0};
}

struct capture_module capture_module_of(const struct capture *capture, uint32_t site)
{
    struct code_facts facts = capture_code_facts(capture, site);
    return (struct capture_module){code_facts_exist(&facts) ? capture_site(capture, site).category : 0,
                                   facts.strings[FACT_PATH], facts.strings[FACT_BUILD_ID]};
}

static void copy_known(uint32_t *to, const uint32_t *from)
{
    for (size_t i = 0; i < HINTS_OF_A_KIND; i++)
        if (from[i])
            *to++ = from[i];
}

struct function_hints capture_function_hints(const struct capture *capture, uint32_t site)
{
    struct code_facts facts = capture_code_facts(capture, site);
    struct function_hints hints = {.own_name = facts.strings[FACT_OWN_NAME]};
    copy_known(hints.calls, facts.strings + FACT_CALLS);
    copy_known(hints.strings, facts.strings + FACT_STRINGS);
    return hints;
}
