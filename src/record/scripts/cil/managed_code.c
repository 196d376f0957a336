#include "record/scripts/cil/managed_code.h"

#include "base/units.h"

enum {
    MAX_PIECE_BYTES = 1 << 20,
    MAX_PIECES = 1 << 16,
    MAX_ASSEMBLIES = 4096,
    SYMBOL_BUDGET_BYTES = 256 << 20,
};

/* Stacks come in batches, so code that can be freed is checked about once for each. */
#define TRUSTED_NS (2 * MILLISECOND_NS)

void managed_code_start(struct managed_code *code, const struct script_host *host,
                        const struct code_finder *finder)
{
    *code = (struct managed_code){host, finder, finder->open ? finder->open(host) : (void *)host,
                                  .symbol_budget_bytes = SYMBOL_BUDGET_BYTES};
}

static void forget_pieces(struct managed_code *code, size_t first, size_t past)
{
    struct known_piece **pieces = code->pieces.items;
    for (size_t i = first; i < past; i++) {
        frame_rules_free(&pieces[i]->rules);
        array_free(&pieces[i]->places);
        free(pieces[i]);
    }
    if (first < past)
        memmove(pieces + first, pieces + past, (code->pieces.count - past) * array_item_bytes(&code->pieces));
    code->pieces.count -= past - first;
}

void managed_code_free(struct managed_code *code)
{
    forget_pieces(code, 0, code->pieces.count);
    array_free(&code->pieces);
    array_each (assembly, &code->assemblies)
        assembly_free(*assembly);
    array_free(&code->assemblies);
    if (code->finder->close)
        code->finder->close(code->finders_self);
}

static const struct assembly *assembly_at(struct managed_code *code, struct memory_blocks *memory,
                                          struct assembly_place place)
{
    array_each (known, &code->assemblies) {
        if ((*known)->place.base != place.base)
            continue;
        if (assembly_is_loaded(*known, memory))
            return *known;
        code->symbol_budget_bytes += (*known)->symbols.bytes.count;
        assembly_free(*known);
        *known = code->assemblies.items[--code->assemblies.count];
        break;
    }
    struct assembly *assembly =
        code->assemblies.count < MAX_ASSEMBLIES
            ? assembly_open(memory, place, code->host->module->root, &code->symbol_budget_bytes)
            : NULL;
    if (assembly)
        array_push(&code->assemblies, assembly);
    return assembly;
}

static uint32_t place_of_line(const struct managed_code *code, const struct symbol_file *symbols,
                              const source_lines *lines, uint32_t il_offset, struct script_place place)
{
    size_t low = 0, high = lines->count;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *(lines->items[middle].il_offset <= il_offset ? &low : &high) = middle;
    }
    char path[PATH_MAX];
    symbols->format->name_file(symbols, lines->items[low].file, path);
    place.file = *path ? path : place.file;
    place.line = lines->items[low].line;
    return script_places_add(code->host->places, place);
}

static int compare_native_offsets(const void *a, const void *b)
{
    const struct il_offset *left = a, *right = b;
    return COMPARE(left->native, right->native) ?: COMPARE(left->il, right->il);
}

static void place_lines(const struct managed_code *code, struct memory_blocks *memory,
                        const struct symbol_file *symbols, struct script_place place,
                        struct known_piece *piece)
{
    source_lines lines = {0};
    il_offsets offsets = {0};
    struct image image = {.memory = memory};
    symbols->format->read(symbols, piece->is.method, &lines);
    if (lines.count && piece->is.offsets)
        code->finder->read_offsets(code->finders_self, &image, &piece->is, &offsets);
    if (image.is_broken)
        offsets.count = 0;
    array_sort(&offsets, compare_native_offsets);
    if (offsets.count) {
        piece->entry_place = place_of_line(code, symbols, &lines, 0, place);
    } else if (lines.count) { /* only the file is known */
        lines.count = 1;
        lines.items->line = 0;
        piece->entry_place = place_of_line(code, symbols, &lines, 0, place);
    }
    array_each (offset, &offsets)
        array_push(&piece->places, (struct placed_offset){offset->native, place_of_line(code, symbols, &lines,
                                                                                        offset->il, place)});
    array_free(&lines);
    array_free(&offsets);
}

static void name_piece(struct managed_code *code, struct memory_blocks *memory, struct known_piece *piece)
{
    const struct code_piece *is = &piece->is;
    if (*is->name)
        piece->entry_place =
            script_places_add(code->host->places, (struct script_place){is->name, .file = "<dynamic>"});
    const struct assembly *assembly = is->assembly.base ? assembly_at(code, memory, is->assembly) : NULL;
    if (!assembly)
        return;
    struct image image = {.memory = memory};
    byte_array name = {0};
    uint32_t type = metadata_type_of(&assembly->metadata, &image, is->method);
    metadata_name_method(&assembly->metadata, &image, type, is->method, &name);
    struct script_place place = {(const char *)name.items, assembly->name, .is_system = assembly->is_system};
    if (!image.is_broken && *place.function && (!is->type || is->type == type)) {
        if (assembly->symbols.format)
            place_lines(code, memory, &assembly->symbols, place, piece);
        piece->entry_place = piece->entry_place ?: script_places_add(code->host->places, place);
    }
    array_free(&name);
}

static struct known_piece *read_piece(struct managed_code *code, struct memory_blocks *memory,
                                      const struct code_piece *found)
{
    size_t length = found->end - found->start;
    uint8_t *bytes = memory_zeroed(length, 1);
    struct known_piece *piece = NULL;
    if (remote_bytes(memory->tid, found->start, bytes, length)) {
        piece = memory_zeroed(1, sizeof *piece);
        piece->is = *found;
        piece->rules = frame_rules_read(bytes, length, found->at_entry);
        if (!found->is_glue)
            name_piece(code, memory, piece);
    }
    free(bytes);
    return piece;
}

static size_t first_ending_after(const struct managed_code *code, uint64_t address)
{
    size_t low = 0, high = code->pieces.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (code->pieces.items[middle]->is.end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void add_piece(struct managed_code *code, struct known_piece *piece)
{
    if (code->pieces.count == MAX_PIECES)
        forget_pieces(code, 0, MAX_PIECES);
    size_t first = first_ending_after(code, piece->is.start), past = first;
    while (past < code->pieces.count && code->pieces.items[past]->is.start < piece->is.end)
        past++;
    piece->since_ns = first < past ? monotonic_ns() : 0;
    forget_pieces(code, first, past);
    array_push(&code->pieces, piece);
    memmove(code->pieces.items + first + 1, code->pieces.items + first,
            (code->pieces.count - 1 - first) * array_item_bytes(&code->pieces));
    code->pieces.items[first] = piece;
}

static bool is_same(const struct code_piece *a, const struct code_piece *b)
{
    return a->start == b->start && a->end == b->end && a->assembly.base == b->assembly.base &&
           a->method == b->method && a->offsets == b->offsets && !strcmp(a->name, b->name);
}

bool managed_code_may_be_in(const struct managed_code *code, const struct code_region *region)
{
    return region->module->kind != MODULE_ELF ||
           (code->finder->has_methods && code->finder->has_methods(region->module));
}

const struct known_piece *managed_code_at(struct managed_code *code, const struct code_region *region,
                                          uint64_t address)
{
    size_t position = first_ending_after(code, address);
    struct known_piece *piece =
        position < code->pieces.count && code->pieces.items[position]->is.start <= address
            ? code->pieces.items[position]
            : NULL;
    if (piece && (!piece->is.may_be_freed || monotonic_ns() - piece->checked_ns < TRUSTED_NS))
        return piece;

    struct memory_blocks memory = {.tid = code->host->pid};
    struct image image = {.memory = &memory};
    struct code_piece found = {0};
    if (!code->finder->find(code->finders_self, &image, region, address, &found) || image.is_broken ||
        address < found.start || address >= found.end || found.end - found.start > MAX_PIECE_BYTES)
        return NULL;
    if (!piece || !is_same(&piece->is, &found)) {
        piece = read_piece(code, &memory, &found);
        if (!piece)
            return NULL;
        add_piece(code, piece);
    }
    piece->checked_ns = monotonic_ns();
    return piece;
}

uint32_t known_piece_place(const struct known_piece *piece, uint64_t address)
{
    size_t low = 0, high = piece->places.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (piece->places.items[middle].native <= address - piece->is.method_start)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? piece->places.items[low - 1].place : piece->entry_place;
}
