/* Seeded damage to registers, stacks and files. The sanitizers' build is what gives these their teeth. */
#include "target.h"

#include <unistd.h>

static uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return *seed ^ *seed >> 32;
}

/* Purely random words would end every unwind at once, so most point into code or into the stack. */
static uint64_t tempting_word(const struct target *target, uint64_t *seed)
{
    size_t count;
    const struct code_region *regions = address_space_regions(target->space, &count);
    const struct code_region *region = &regions[next_random(seed) % count];
    switch (next_random(seed) % 8) {
    case 0:
        return next_random(seed);
    case 1:
        return next_random(seed) % 32 - 16;
    case 2:
    case 3:
        return target->registers.sp + next_random(seed) % 300 * 8;
    default:
        return region->start + next_random(seed) % (region->end - region->start);
    }
}

static void check_result(const struct target *target, const struct module_location *locations,
                         struct unwind_result result, size_t capacity, uint64_t ip)
{
    assert_in_range(result.count, 1, capacity);
    assert_int_equal(locations[0].module, address_space_locate(target->space, ip).module);
    assert_int_equal(locations[0].address, address_space_locate(target->space, ip).address);
    for (size_t i = 1; i < result.count; i++)
        assert_true(!locations[i].module || module_set_get(target->bench->modules, locations[i].module));
}

static void any_registers_and_stack_are_survived(void **state)
{
    struct target *target = target_start_scenario(*state, "signalled");
    target_run_to_stop(target);
    uint64_t seed = 1;
    size_t by_status[UNWIND_FAILED + 1] = {0};
    for (int round = 0; round < 20000; round++) {
        /* Exact sizes, so that a sanitizer sees any access past the end. */
        size_t length = next_random(&seed) % MIN(target->stack_bytes, 8192),
               capacity = 1 + next_random(&seed) % 40;
        uint8_t *stack = memcpy(memory_resize(NULL, length, 1), target->stack, length);
        struct module_location *locations = memory_zeroed(capacity, sizeof *locations);
        for (size_t left = next_random(&seed) % (round % 2 ? 8 : 512); left && length >= 8; left--)
            memcpy(stack + next_random(&seed) % (length / 8) * 8, &(uint64_t){tempting_word(target, &seed)},
                   8);
        uint64_t words[sizeof target->registers / 8];
        memcpy(words, &target->registers, sizeof words);
        for (size_t left = next_random(&seed) % 16; left; left--)
            words[next_random(&seed) % COUNT_OF(words)] = tempting_word(target, &seed);
        struct user_registers registers;
        memcpy(&registers, words, sizeof words);

        struct stack_copy copy = {stack, length};
        struct unwinder *unwinder = target->bench->unwinder;
        struct unwind_result result =
            round % 3 ? unwind_running(unwinder, target->space, &registers, copy, locations, capacity)
                      : unwind_blocked(unwinder, target->space, registers.sp, registers.ip, copy, locations,
                                       capacity);
        check_result(target, locations, result, capacity, registers.ip);
        by_status[result.status]++;
        uint64_t window_address = round % 5 ? target->registers.sp : registers.sp;
        result = unwind_in_kernel(unwinder, target->space, window_address, copy, locations, capacity);
        assert_true(result.count <= capacity);
        free(locations);
        free(stack);
    }
    for (size_t status = 0; status < COUNT_OF(by_status); status++)
        assert_true(by_status[status] > 100);
    target_end(target);
}

static void damage(file_bytes *bytes, uint64_t *seed)
{
    enum {
        HEADER_BYTES = 1024,
        SECTION_TABLE_BYTES = 2560
    };
    for (size_t left = 1 + next_random(seed) % 60; left; left--) {
        size_t at = next_random(seed) % bytes->count;
        if (next_random(seed) % 16 == 0)
            at = next_random(seed) % 2 ? at % HEADER_BYTES : bytes->count - 1 - at % SECTION_TABLE_BYTES;
        bytes->items[at] = (uint8_t)next_random(seed);
    }
    if (next_random(seed) % 16 == 0)
        bytes->count = next_random(seed) % bytes->count;
}

static size_t use_damaged_program(struct target *target, const char *path, struct code_region code,
                                  uint64_t *seed)
{
    struct bench *bench = target->bench;
    struct mapping mapping = {code.start, code.end - code.start, code.start - code.bias, .path = path};
    uint32_t module = address_space_map(target->space, &mapping);
    size_t named = 0;
    for (int i = 0; i < 40; i++) {
        struct user_registers registers = target->registers;
        if (i)
            registers.ip = code.start + next_random(seed) % (code.end - code.start);
        struct stack_copy copy = {target->stack, MIN(target->stack_bytes, 4096)};
        struct unwind_result result =
            i % 2 ? unwind_blocked(bench->unwinder, target->space, registers.sp, registers.ip, copy,
                                   target->locations, 16)
                  : unwind_running(bench->unwinder, target->space, &registers, copy, target->locations, 16);
        check_result(target, target->locations, result, 16, registers.ip);
        struct symbolized place = symbolize(bench->symbolizer, target->locations[0]);
        assert_true(place.count >= 1 && place.functions[0].name[0]);
        named += place.is_named;
        unwind_in_kernel(bench->unwinder, target->space, registers.sp, copy, target->locations, 16);
    }
    function_names callers = {0};
    find_inlining_callers(bench->finder, module, "inner_inline", &callers);
    array_free(&callers);
    return named;
}

static void damaged_files_are_survived(void **state)
{
    struct bench *bench = *state;
    struct target *target = target_start_scenario(bench, "odd_frames");
    target_run_to_stop(target);
    struct code_region code = *address_space_region_at(target->space, target->registers.ip);
    uint64_t seed = 2;
    size_t named = 0;
    for (int round = 0; round < 150; round++) {
        file_bytes bytes = read_file(fixture("chains", bench->variant).text);
        damage(&bytes, &seed);
        struct text path = scratch(bench, text_of("damaged-%d", round).text);
        write_file(path.text, bytes.items, bytes.count);
        array_free(&bytes);
        named += use_damaged_program(target, path.text, code, &seed);
    }
    assert_true(named > 500);
    target_end(target);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        VARIANT_TEST(any_registers_and_stack_are_survived, "gcc-O0"),
        VARIANT_TEST(any_registers_and_stack_are_survived, "clang-O2"),
        VARIANT_TEST(damaged_files_are_survived, "gcc-O2"),
        VARIANT_TEST(damaged_files_are_survived, "clang-O0"),
        VARIANT_TEST(damaged_files_are_survived, "debug-frame"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
