/* Knows the compiled methods of one process: their frames, names and lines. Each is read when a stack first
 * has it. */
#ifndef JUDDER_RECORD_SCRIPTS_CIL_MANAGED_CODE_H
#define JUDDER_RECORD_SCRIPTS_CIL_MANAGED_CODE_H

#include "record/scripts/cil/assembly.h"
#include "record/scripts/cil/frame_rules.h"
#include "record/scripts/script_runtime.h"

/* The code of a method, or of one of its exception handlers. */
struct code_piece {
    uint64_t start, end;
    uint64_t method_start;
    struct frame_rule at_entry;
    bool may_be_freed;
    bool is_glue; /* the runtime made it up, and stacks leave it out */

    /* A method without an assembly has only a name. */
    struct assembly_place assembly;
    uint32_t method, type; /* rows; a type of 0 is not checked */
    char name[128];

    uint64_t offsets; /* for read_offsets() */
};

struct il_offset {
    uint32_t native; /* from the method's start */
    uint32_t il;
};

typedef ARRAY(struct il_offset) il_offsets;

/* What differs between the runtimes. */
struct code_finder {
    /* These three may be left out. Without open(), `self` is the host. */
    void *(*open)(const struct script_host *host);
    void (*close)(void *self);
    bool (*has_methods)(const struct module *library);

    /* The piece comes zeroed, and does not count if the memory's image breaks. */
    bool (*find)(void *self, struct image *memory, const struct code_region *region, uint64_t address,
                 struct code_piece *piece);

    /* In any order. */
    void (*read_offsets)(void *self, struct image *memory, const struct code_piece *piece,
                         il_offsets *offsets);
};

struct placed_offset {
    uint32_t native, place;
};

struct known_piece {
    struct code_piece is;
    struct frame_rules rules;
    int64_t checked_ns;
    int64_t since_ns;     /* an older stack may have had the code that was here before */
    uint32_t entry_place; /* 0: its name is unknown */
    ARRAY(struct placed_offset) places;
};

struct managed_code {
    const struct script_host *host;
    const struct code_finder *finder;
    void *finders_self;
    ARRAY(struct known_piece *) pieces; /* by address */
    ARRAY(struct assembly *) assemblies;
    size_t symbol_budget_bytes;
};

void managed_code_start(struct managed_code *code, const struct script_host *host,
                        const struct code_finder *finder);
void managed_code_free(struct managed_code *code);

bool managed_code_may_be_in(const struct managed_code *code, const struct code_region *region);

/* NULL if no method is there. Valid until the next call. */
const struct known_piece *managed_code_at(struct managed_code *code, const struct code_region *region,
                                          uint64_t address);

/* A number from script_places_add(), or 0. */
uint32_t known_piece_place(const struct known_piece *piece, uint64_t address);

#endif
