#include "record/stacks/write_facts.h"

#include <assert.h>

static_assert((int)HINT_COUNT == HINTS_OF_A_KIND, "the capture has room for every hint");

static uint32_t write_text(struct writer *writer, const char *text)
{
    return text ? writer_text(writer, text) : 0;
}

struct code_facts write_code_facts(struct writer *writer, const struct unnamed_function *function)
{
    struct code_facts facts = {0};
    if (!function)
        return facts;
    facts.strings[FACT_PATH] = write_text(writer, function->path);
    facts.strings[FACT_BUILD_ID] = write_text(writer, function->build_id);
    facts.strings[FACT_OWN_NAME] = write_text(writer, function->hints.own_name);
    for (size_t i = 0; i < HINT_COUNT; i++) {
        facts.strings[FACT_STRINGS + i] = write_text(writer, function->hints.strings[i]);
        facts.strings[FACT_CALLS + i] = write_text(writer, function->hints.calls[i]);
    }
    return facts;
}
