#include "analysis/loops/loop_facts.h"

#include <inttypes.h>

static int main_first(const void *first, const void *second)
{
    const struct loop_facts *a = first, *b = second;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->number, b->number);
}

void loop_facts_rank(loop_facts_array *loops)
{
    struct intern names = {0};
    u32_array counts = {0};
    array_sort(loops, main_first);
    array_each (loop, loops) {
        uint32_t name = intern_string(&names, loop->name);
        array_extend(&counts, name + 1);
        if (!counts.items[name]++)
            continue;
        char *own = string_format("%s/%" PRIu32, loop->name, counts.items[name]);
        free(loop->name);
        loop->name = own;
    }
    array_free(&counts);
    intern_free(&names);
}

struct loop_key loop_key_of(uint32_t number)
{
    struct loop_key key;
    snprintf(key.text, sizeof key.text, "loop %" PRIu32, number);
    return key;
}

char *loop_facts_spell(const struct loop_facts *loop)
{
    return string_format("%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 " %d %zu %s%s", loop->period_ns,
                         loop->work_ns, loop->unparted_ns, loop->weight, loop->is_audio, strlen(loop->name),
                         loop->name, loop->words);
}

static int64_t read_number(const char **text)
{
    char *end;
    int64_t number = strtoll(*text, &end, 10);
    *text = end + (*end == ' ');
    return MIN(MAX(number, 0), TIME_LIMIT_NS);
}

void loop_facts_load(const struct capture *capture, loop_facts_array *loops)
{
    for (uint32_t number = 0; number < MAX_STORED_LOOPS; number++) {
        const char *text = capture_property(capture, loop_key_of(number).text);
        if (!text)
            continue;
        struct loop_facts loop = {.number = number};
        loop.period_ns = read_number(&text);
        loop.work_ns = read_number(&text);
        loop.unparted_ns = read_number(&text);
        loop.weight = read_number(&text);
        loop.is_audio = read_number(&text);
        size_t length = (size_t)read_number(&text);
        length = strnlen(text, length);
        loop.name = string_format("%.*s", (int)length, text);
        loop.words = string_copy(text + length);
        array_push(loops, loop);
    }
    loop_facts_rank(loops);
}

void loop_facts_free(loop_facts_array *loops)
{
    array_each (loop, loops) {
        free(loop->name);
        free(loop->words);
    }
    array_free(loops);
}
