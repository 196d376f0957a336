/* Takes the input as a PE file. Names its functions, and unwinds through them with a stack of its own bytes.
 */
#include "fuzz.h"
#include "native/modules/space_state.h"
#include "native/names/symbolizer.h"
#include "native/unwind/unwinder.h"

#include <unistd.h>

enum {
    CODE_AT = 0x1000,
    CODE_BYTES = 0x400,
    STACK_ADDRESS = 0x7000000,
    STACK_WORDS = 64,
    MAX_LOCATIONS = 32,
    PLACES = 24,
};

static void try_place(struct symbolizer *symbolizer, struct unwinder *unwinder,
                      const struct address_space *space, uint64_t address, struct stack_copy stack)
{
    struct user_registers registers = {
        .sp = STACK_ADDRESS, .bp = STACK_ADDRESS + 64, .r13 = STACK_ADDRESS, .ip = address};
    struct module_location found[MAX_LOCATIONS];
    struct unwind_result result = unwind_running(unwinder, space, &registers, stack, found, MAX_LOCATIONS);
    require(result.count && result.count <= MAX_LOCATIONS && found->address == address, "the leaf is lost");
    struct symbolized named = symbolize(symbolizer, *found);
    require(named.count && strlen(named.functions->name), "a location without a name");
    if (!named.is_named)
        symbolize_unnamed(symbolizer, *found, named.function_start, &(struct source_function){0});
}

static void try_module(struct module_set *modules, const struct module *module, const uint8_t *bytes,
                       size_t length)
{
    uint64_t code = module->pe->file.base + CODE_AT, words[STACK_WORDS];
    struct address_space *space = address_space_new(modules, getpid());
    space_insert_region(space, (struct code_region){code, code + CODE_BYTES, .module = module});
    for (size_t i = 0; i < STACK_WORDS; i++) {
        uint8_t byte = bytes[length - 1 - i];
        words[i] = i % 7 == 6 ? STACK_ADDRESS + 8 * (uint64_t)byte : code + 3 * (uint64_t)byte + i;
    }
    struct symbolizer *symbolizer = symbolizer_new(modules, NULL);
    struct unwinder *unwinder = unwinder_new(NULL);
    for (size_t i = 0; i < PLACES; i++)
        try_place(symbolizer, unwinder, space, code + 21 * i + bytes[length - 1] % 21,
                  (struct stack_copy){words, sizeof words});
    unwinder_free(unwinder);
    symbolizer_free(symbolizer);
    address_space_free(space);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    file_with(bytes, length);
    struct module_set *modules = module_set_new();
    const struct module *module = module_set_add_path(modules, file_path(), "ntdll.dll");
    if (module && module->kind == MODULE_PE) {
        /* A sanitizer sees an access past the end of the input, but not past that of a mapping. */
        module->pe->file.bytes = bytes;
        ((struct module *)module)->image = bytes;
        try_module(modules, module, bytes, length);
    }
    module_set_free(modules);
    return 0;
}
