#include "record/runtimes/python/lines.h"

enum {
    NO_LINE_STEP = -128, /* of 3.10 */
    ENTRY_START = 0x80,  /* of 3.11 */
    ONE_LINE_FORM = 10,
    NO_COLUMNS_FORM = 13,
    LONG_FORM = 14,
    NO_LINE_FORM = 15,
};

/* Each pair is a step in the bytecode, and the step in the source that takes effect after it. */
static uint32_t line_in_3_9(const byte_array *table, uint32_t line, uint64_t offset)
{
    uint64_t reached = 0;
    for (size_t at = 0; at + 1 < table->count && (reached += table->items[at]) <= offset; at += 2)
        line += (uint32_t)(int8_t)table->items[at + 1];
    return line;
}

/* Each pair is the length of a run of bytecode, and the step in the source that comes before it. */
static uint32_t line_in_3_10(const byte_array *table, uint32_t line, uint64_t offset)
{
    uint64_t reached = 0;
    for (size_t at = 0; at + 1 < table->count; at += 2) {
        int8_t step = (int8_t)table->items[at + 1];
        line += step == NO_LINE_STEP ? 0 : (uint32_t)step;
        if ((reached += table->items[at]) > offset)
            return step == NO_LINE_STEP ? 0 : line;
    }
    return 0;
}

/* Six bits a byte, the lowest first. The number's last bit is its sign. */
static uint32_t signed_step(const byte_array *table, size_t at)
{
    uint32_t number = 0;
    for (unsigned shift = 0; at < table->count && shift < 30; shift += 6) {
        number |= (table->items[at] & 63u) << shift;
        if (!(table->items[at++] & 64))
            break;
    }
    return number & 1 ? -(number >> 1) : number >> 1;
}

/* Only an entry's first byte has its top bit set. It holds the entry's form and its number of instructions.
 */
static uint32_t line_in_3_11(const byte_array *table, uint32_t line, uint64_t offset)
{
    uint64_t reached = 0;
    for (size_t at = 0; at < table->count; at++) {
        unsigned first = table->items[at], form = first >> 3 & 15;
        if (!(first & ENTRY_START))
            continue;
        if (form == NO_COLUMNS_FORM || form == LONG_FORM)
            line += signed_step(table, at + 1);
        else if (form >= ONE_LINE_FORM && form < NO_COLUMNS_FORM)
            line += form - ONE_LINE_FORM;
        if ((reached += ((first & 7) + 1) * sizeof(uint16_t)) > offset)
            return form == NO_LINE_FORM ? 0 : line;
    }
    return 0;
}

uint32_t python_line_at(unsigned minor, const byte_array *table, uint32_t first_line, uint64_t offset)
{
    return (minor == 9 ? line_in_3_9 : minor == 10 ? line_in_3_10 : line_in_3_11)(table, first_line, offset);
}
