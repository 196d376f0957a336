#include "native/pe/pe_functions.h"

enum {
    ENTRY_BYTES = 12,
    INFO_HEADER_BYTES = 4,
    FLAG_CHAINED = 4,
    MAX_ADJOINING_PIECES = 256,
};

static struct pe_entry read_entry(const uint8_t *at)
{
    return (struct pe_entry){pe_u32(at), pe_u32(at + 4), pe_u32(at + 8)};
}

size_t pe_entry_count(const struct pe_file *pe)
{
    return pe_bytes(pe, pe->functions.address, pe->functions.bytes) ? pe->functions.bytes / ENTRY_BYTES : 0;
}

struct pe_entry pe_entry_number(const struct pe_file *pe, size_t number)
{
    return read_entry(pe_bytes(pe, pe->functions.address, 0) + number * ENTRY_BYTES);
}

/* Where no entry holds the address, `*number` is that of the next one. */
static bool find_number(const struct pe_file *pe, uint64_t address, size_t *number)
{
    size_t low = 0, high = pe_entry_count(pe);
    while (low < high) {
        *number = low + (high - low) / 2;
        struct pe_entry entry = pe_entry_number(pe, *number);
        if (address < entry.start)
            high = *number;
        else if (address >= entry.end)
            low = *number + 1;
        else
            return true;
    }
    *number = low;
    return false;
}

bool pe_entry_at(const struct pe_file *pe, uint64_t address, struct pe_entry *out)
{
    size_t number;
    if (!find_number(pe, address, &number))
        return false;
    *out = pe_entry_number(pe, number);
    return true;
}

uint64_t pe_end_of_entry_before(const struct pe_file *pe, uint64_t address)
{
    size_t number;
    find_number(pe, address, &number);
    return number ? pe_entry_number(pe, number - 1).end : 0;
}

static bool read_parent(const struct pe_file *pe, uint64_t address, struct pe_unwind_info *out)
{
    const uint8_t *parent = pe_bytes(pe, address, ENTRY_BYTES);
    out->is_chained = true;
    if (parent)
        out->parent = read_entry(parent);
    return parent;
}

bool pe_read_unwind_info(const struct pe_file *pe, struct pe_entry entry, struct pe_unwind_info *out)
{
    *out = (struct pe_unwind_info){0};
    if (entry.info_address & 1) /* it only points to another entry */
        return read_parent(pe, entry.info_address - 1, out);
    const uint8_t *header = pe_bytes(pe, entry.info_address, INFO_HEADER_BYTES);
    if (!header)
        return false;
    *out = (struct pe_unwind_info){.version = header[0] & 7,
                                   .prologue_bytes = header[1],
                                   .frame_register = header[3] & 15,
                                   .frame_offset = header[3] >> 4,
                                   .slots = header + INFO_HEADER_BYTES,
                                   .slot_count = header[2]};
    uint64_t bytes = INFO_HEADER_BYTES + 2 * out->slot_count;
    if ((out->version != 1 && out->version != 2) || !pe_bytes(pe, entry.info_address, bytes))
        return false;
    return !(header[0] >> 3 & FLAG_CHAINED) || read_parent(pe, entry.info_address + roundup(bytes, 4), out);
}

static uint32_t root_start(const struct pe_file *pe, struct pe_entry entry)
{
    struct pe_unwind_info info;
    for (int depth = 0; depth < PE_MAX_CHAIN && pe_read_unwind_info(pe, entry, &info) && info.is_chained;
         depth++)
        entry = info.parent;
    return entry.start;
}

static bool is_continued_by_next(const struct pe_file *pe, size_t number, uint32_t root)
{
    struct pe_entry entry = pe_entry_number(pe, number), next = pe_entry_number(pe, number + 1);
    return entry.end == next.start && root_start(pe, entry) == root && root_start(pe, next) == root;
}

bool pe_bounds_at(const struct pe_file *pe, uint64_t address, uint64_t *start, uint64_t *end)
{
    size_t number;
    if (!find_number(pe, address, &number))
        return false;
    uint32_t root = root_start(pe, pe_entry_number(pe, number));
    size_t first = number, last = number, count = pe_entry_count(pe);
    while (first && number - first < MAX_ADJOINING_PIECES && is_continued_by_next(pe, first - 1, root))
        first--;
    while (last + 1 < count && last - number < MAX_ADJOINING_PIECES && is_continued_by_next(pe, last, root))
        last++;
    *start = pe_entry_number(pe, first).start;
    *end = pe_entry_number(pe, last).end;
    return *start <= address && address < *end;
}

bool pe_function_start(const struct pe_file *pe, uint64_t address, uint64_t *start)
{
    struct pe_entry entry;
    if (!pe_entry_at(pe, address, &entry))
        return false;
    *start = root_start(pe, entry);
    return true;
}
