/* Unwinds any registers and stack through a library of any code and call-frame information. The input holds
 * runs: the instructions of the CIE, each function's code and instructions, damage to the finished file, and
 * the words of the registers and the stack. */
#include "fuzz.h"
#include "native/unwind/unwinder.h"

#include <dwarf.h>
#include <unistd.h>

enum {
    FUNCTIONS = 4,
    FUNCTION_BYTES = 64,
    RULE_BYTES = 47,
    BIAS = 0x400000,
    STACK_ADDRESS = 0x7000000,
    MAX_LOCATIONS = 32,
};

#define SECTION_NAMES "\0.text\0.eh_frame\0.eh_frame_hdr\0.shstrtab"

/* Unused code and instructions stay 0, which for the latter is DW_CFA_nop. */
struct library {
    Elf64_Ehdr header;
    Elf64_Phdr segments[2];
    Elf64_Shdr sections[5];
    uint8_t code[FUNCTIONS][FUNCTION_BYTES];
    struct cie {
        uint32_t length, id;
        uint8_t bytes[16];
        uint8_t rules[16];
    } cie;
    struct fde {
        uint32_t length, cie_distance;
        int32_t start, code_bytes;
        uint8_t augmentation_bytes, rules[RULE_BYTES];
    } fdes[FUNCTIONS];
    struct index {
        uint8_t encodings[4];
        int32_t table, count, pairs[FUNCTIONS][2];
    } index;
    char names[sizeof SECTION_NAMES];
};

#define AT(field) ((int32_t)offsetof(struct library, field))
#define SECTION(name, flags, field, next)                                                    \
    {                                                                                        \
        name, SHT_PROGBITS, SHF_ALLOC | (flags), AT(field), AT(field), AT(next) - AT(field), \
            .sh_addralign = 1                                                                \
    }

static const struct library empty_library = {
    {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
     ET_DYN,
     EM_X86_64,
     EV_CURRENT,
     .e_phoff = AT(segments),
     AT(sections),
     0,
     sizeof(Elf64_Ehdr),
     sizeof(Elf64_Phdr),
     2,
     sizeof(Elf64_Shdr),
     5,
     4},
    {{PT_LOAD, PF_R | PF_X, .p_filesz = sizeof(struct library), sizeof(struct library)},
     {PT_GNU_EH_FRAME, PF_R, AT(index), AT(index), .p_filesz = sizeof(struct index), sizeof(struct index)}},
    {{0},
     SECTION(1, SHF_EXECINSTR, code, cie),
     SECTION(7, 0, cie, index),
     SECTION(17, 0, index, names),
     {31, SHT_STRTAB, .sh_offset = AT(names), sizeof SECTION_NAMES}},
    /* Version, augmentation, the factors 1 and -8, rip, and the encoding of addresses. Then the state at a
       call. */
    .cie = {sizeof(struct cie) - 4,
            0,
            {1, 'z', 'R', 0, 1, 0x78, 16, 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_CFA_def_cfa, 7, 8,
             DW_CFA_offset | 16, 1},
            {0}},
    .index = {{1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4, DW_EH_PE_datarel | DW_EH_PE_sdata4},
              AT(cie) - AT(index.table),
              FUNCTIONS,
              {{0}}},
    SECTION_NAMES,
};

static void take_run(struct cursor *input, uint8_t *to, size_t capacity)
{
    struct cursor run = cursor_get_run(input);
    if (run.left)
        memcpy(to, run.at, MIN(run.left, capacity));
}

static void write_library(struct cursor *input)
{
    struct library library = empty_library;
    take_run(input, library.cie.rules, sizeof library.cie.rules);
    for (int i = 0; i < FUNCTIONS; i++) {
        int32_t code = AT(code) + i * FUNCTION_BYTES, fde = AT(fdes) + i * (int)sizeof(struct fde);
        library.fdes[i] = (struct fde){sizeof(struct fde) - 4, (uint32_t)(fde + 4 - AT(cie)),
                                       code - (fde + 8), .code_bytes = FUNCTION_BYTES};
        library.index.pairs[i][0] = code - AT(index);
        library.index.pairs[i][1] = fde - AT(index);
        take_run(input, library.code[i], FUNCTION_BYTES);
        take_run(input, library.fdes[i].rules, RULE_BYTES);
    }
    for (struct cursor damage = cursor_get_run(input); damage.left && !damage.broken;) {
        size_t at = cursor_get(&damage) % sizeof library;
        ((uint8_t *)&library)[at] = (uint8_t)cursor_get(&damage);
    }
    file_with(&library, sizeof library);
}

/* Words that point into neither the code nor the stack would end every unwind at once. */
static uint64_t take_word(struct cursor *input)
{
    uint64_t number = cursor_get(input), value = number / 4;
    const uint64_t kinds[] = {BIAS + AT(code) + value, STACK_ADDRESS + 8 * value, value, ~value};
    return kinds[number % 4];
}

static void check(struct unwind_result result, const struct module_location *locations, size_t capacity)
{
    require(result.count <= capacity && result.status <= UNWIND_FAILED, "an impossible result");
    for (size_t i = 0; i < result.count; i++)
        require(locations[i].module == 1 || !locations[i].module, "a location in no module");
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    struct cursor input = {.at = bytes, .left = length};
    write_library(&input);
    struct module_set *modules = module_set_new();
    struct address_space *space = address_space_new(modules, getpid());
    struct unwinder *unwinder = unwinder_new(NULL);
    address_space_map(space, &(struct mapping){BIAS, sizeof(struct library), .path = file_path()});

    struct cursor given = cursor_get_run(&input);
    struct user_registers registers = {.ip = take_word(&given)};
    uint64_t *others[] = {&registers.sp, &registers.bp, &registers.bx, &registers.r10, &registers.r12};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        *others[i] = take_word(&given);
    size_t capacity = MAX_LOCATIONS - cursor_get(&given) % MAX_LOCATIONS;
    ARRAY(uint64_t) words = {0};
    do
        array_push(&words, take_word(&input));
    while (input.left && !input.broken);
    /* Exact sizes, so that a sanitizer sees any access past the end. */
    size_t stack_bytes = 8 * words.count - cursor_get(&given) % 8;
    struct stack_copy stack = {memory_resize(words.items, stack_bytes, 1), stack_bytes};
    struct module_location *found = memory_zeroed(capacity, sizeof *found), calls[MAX_LOCATIONS];

    check(unwind_blocked(unwinder, space, registers.sp, registers.ip, stack, found, capacity), found,
          capacity);
    check(unwind_in_kernel(unwinder, space, registers.sp, stack, found, capacity), found, capacity);
    struct unwind_result result = unwind_running(unwinder, space, &registers, stack, found, capacity);
    check(result, found, capacity);
    require(result.count && found->address == address_space_locate(space, registers.ip).address,
            "the leaf is lost");
    memcpy(calls, found, result.count * sizeof *found);
    result.count = unwind_restore_tail_calls(unwinder, modules, calls, result.count, found, capacity);
    check(result, found, capacity);

    free(found);
    free((void *)stack.bytes);
    unwinder_free(unwinder);
    address_space_free(space);
    module_set_free(modules);
    return 0;
}
