#include "target.h"

#include <inttypes.h>
#include <sys/syscall.h>
#include <unistd.h>

static void expect(struct target *target, const char *chain, enum unwind_status status)
{
    assert_string_equal(own_functions(target).text, chain);
    assert_int_equal(target->result.status, status);
}

static void expect_at_stop(struct bench *bench, const char *scenario, const char *chain,
                           enum unwind_status status)
{
    struct target *target = target_start_scenario(bench, scenario);
    target_run_to_stop(target);
    expect(target, chain, status);
    target_end(target);
}

static void planted_chains_are_found(void **state)
{
    expect_at_stop(*state, "plain", "main plain outer_inline inner_inline leaf", UNWIND_COMPLETE);
    expect_at_stop(*state, "odd_frames", "main odd_frames realigned calls_with_alloca with_alloca leaf",
                   UNWIND_COMPLETE);
    expect_at_stop(*state, "signalled", "main signalled faults_at_once handler leaf", UNWIND_COMPLETE);
}

static void chains_through_libc_are_found(void **state)
{
    expect_at_stop(*state, "through_libc", "main through_libc compare leaf", UNWIND_COMPLETE);
    expect_at_stop(*state, "threaded", "worker leaf", UNWIND_COMPLETE);
    expect_at_stop(*state, "fiber", "plain outer_inline inner_inline leaf", UNWIND_COMPLETE);
    expect_at_stop(*state, "on_other_stack", "faults_at_once handler leaf", UNWIND_CUT);
}

static void short_copies_and_lists_are_cut(void **state)
{
    struct target *target = target_start_scenario(*state, "deep");
    target_run_to_stop(target);
    struct text chain = {"main deep"};
    for (int i = 0; i < 30; i++)
        append_word(&chain, "recurse");
    append_word(&chain, "leaf");
    expect(target, chain.text, UNWIND_COMPLETE);

    target_unwind(target, target->stack_bytes, target->result.count);
    expect(target, chain.text, UNWIND_COMPLETE);
    target_unwind(target, target->stack_bytes, 3);
    expect(target, "recurse recurse leaf", UNWIND_CUT);
    target_unwind(target, 2600, TARGET_MAX_DEPTH);
    expect(target, "recurse recurse recurse leaf", UNWIND_CUT);
    target_unwind(target, 0, TARGET_MAX_DEPTH);
    expect(target, "leaf", UNWIND_CUT);
    target_end(target);
}

/* Without rbp the stack may be cut short, but no caller may differ. Returns whether it is whole. */
static bool check_without_registers(const struct target *target)
{
    struct module_location found[TARGET_MAX_DEPTH];
    struct unwind_result result =
        unwind_blocked(target->bench->unwinder, target->space, target->registers.sp, target->registers.ip,
                       (struct stack_copy){target->stack, target->stack_bytes}, found, COUNT_OF(found));
    assert_in_range(result.count, 1, target->result.count);
    for (size_t i = 0; i < result.count; i++) {
        assert_int_equal(found[i].module, target->locations[i].module);
        assert_int_equal(found[i].address, target->locations[i].address);
    }
    assert_int_equal(result.status == UNWIND_COMPLETE, result.count == target->result.count);
    return result.status == UNWIND_COMPLETE;
}

static void every_instruction_reaches_main(void **state)
{
    struct bench *bench = *state;
    struct target *target = target_start_scenario(bench, "stepped");
    target_run_to_stop(target);
    bool saw_stub = false, saw_loader = false, saw_vdso = false, saw_realigned = false;
    /* The vDSO retries for as long as the clock ticks under it, which single steps can make for ever. */
    for (int steps = 0; steps < 4000 && target_step(target); steps++) {
        struct text chain = own_functions(target);
        if (strncmp(chain.text, "main stepped", strlen("main stepped")) != 0 ||
            target->result.status != UNWIND_COMPLETE)
            fail_msg("at 0x%" PRIx64 ": %s", target->locations[0].address, all_functions(target).text);
        struct symbolized leaf = symbolize(bench->symbolizer, target->locations[0]);
        bool is_whole = check_without_registers(target);
        assert_true(is_whole || strcmp(leaf.functions[0].name, "stepped") != 0);
        saw_stub |= !strcmp(leaf.functions[0].name, "clock_gettime@plt");
        saw_loader |= !strncmp(leaf.module_name, "ld-", 3);
        saw_vdso |= !strcmp(leaf.module_name, "[vdso]");
        saw_realigned |= !strcmp(chain.text, "main stepped realigned nothing");
    }
    assert_true(saw_stub && saw_loader && saw_vdso && saw_realigned);
    target_end(target);
}

static void the_loader_is_unwound_to_its_entry(void **state)
{
    struct target *target = target_start_scenario(*state, "plain");
    size_t deepest = 0;
    for (int steps = 0; steps < 2000; steps++) {
        target_step(target);
        assert_int_equal(target->result.status, UNWIND_COMPLETE);
        deepest = MAX(deepest, target->result.count);
    }
    assert_true(deepest >= 3);
    target_end(target);
}

static void jit_code_is_crossed_by_frame_pointer(void **state)
{
    struct target *target = target_start_scenario(*state, "jitted");
    target_run_to_stop(target);
    expect(target, "main jitted [jit] leaf", UNWIND_COMPLETE);

    struct text path = text_of("/tmp/perf-%d.map", target->pid);
    struct text line = text_of("%" PRIx64 " 8 script\n", target->locations[1].address & ~UINT64_C(0xfff));
    write_file(path.text, line.text, strlen(line.text));
    struct text named = own_functions(target);
    unlink(path.text);
    assert_string_equal(named.text, "main jitted script leaf");
    target_end(target);
}

static void stripped_functions_are_named_by_their_start(void **state)
{
    struct bench *bench = *state;
    uint32_t original = open_module(bench, fixture("chains", "gcc-O2").text);
    struct target *target = target_start_scenario(bench, "plain");
    target_run_to_stop(target);
    const char *const functions[] = {"leaf", "plain", "main"};
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        uint64_t start = only_entry(bench, original, functions[i]).address;
        assert_string_equal(outermost_name(bench, target->locations[i]),
                            text_of("chains-%s+0x%" PRIx64, bench->variant, start).text);
        assert_false(symbolize(bench->symbolizer, target->locations[i]).is_named);
    }
    assert_int_equal(target->result.status, UNWIND_COMPLETE);
    target_end(target);
}

static void expect_when_blocked(struct bench *bench, const char *scenario, long system_call,
                                const char *chain)
{
    struct target *target = target_start_scenario(bench, scenario);
    target_run_until_blocked(target, system_call);
    expect(target, chain, UNWIND_COMPLETE);
    target_end(target);
}

static void blocked_threads_are_unwound_without_rbp(void **state)
{
    expect_when_blocked(*state, "sleeps", SYS_clock_nanosleep, "main sleeps");
    expect_when_blocked(*state, "reads", SYS_read, "main reads");
    expect_when_blocked(*state, "locks", SYS_futex, "main locks");
}

/* What the loader leaves on the stack, and how deep, depends on the processor. The settings choose among its
 * resolvers, and the sizes move the buffer's end across the frames of each. */
static void expect_over_any_litter(struct bench *bench, const char *scenario, const char *chain,
                                   enum unwind_status status)
{
    static const char *const settings[] = {"GLIBC_TUNABLES=", "GLIBC_TUNABLES=glibc.cpu.hwcaps=-XSAVEC",
                                           "GLIBC_TUNABLES=glibc.cpu.hwcaps=-XSAVEC,-XSAVE", "LD_BIND_NOW=1"};
    static const int buffer_bytes[] = {700, 1000, 3000, 13000};
    struct text program = fixture("chains", bench->variant);
    for (size_t i = 0; i < COUNT_OF(settings) * COUNT_OF(buffer_bytes); i++) {
        struct text size = text_of("BUFFER_BYTES=%d", buffer_bytes[i / COUNT_OF(settings)]);
        struct text padding = text_of("PADDING=%*s", (int)(i + i / COUNT_OF(settings)) * 16, "");
        const char *environment[] = {settings[i % COUNT_OF(settings)], size.text, padding.text, NULL};
        struct target *target =
            target_start(bench, (const char *[]){program.text, scenario, NULL}, environment, NULL);
        target_run_until_blocked(target, SYS_clock_nanosleep);
        expect(target, chain, status);
        target_end(target);
    }
}

static void scanning_passes_stale_return_addresses(void **state)
{
    const char *const cases[][2] = {
        {"littered", "main littered sleeps_under_alloca sleep_over"},
        {"littered_realigned", "main littered_realigned sleeps_realigned sleep_over"},
        {"called_twice", "main called_twice sleeps_under_alloca sleep_over"},
        {"stale_callback_then_name",
         "main stale_callback_then_name calls_under_alloca sleeps_under_alloca sleep_over"},
        {"stacked_arguments", "main stacked_arguments passes_many takes_many sleep_over"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_over_any_litter(*state, cases[i][0], cases[i][1], UNWIND_COMPLETE);
}

/* Once a pointer to the function exists, nothing on the stack tells the first two from the next three. */
static void a_caller_in_doubt_ends_the_stack(void **state)
{
    const char *const cases[][2] = {
        {"littered_indirect", "sleeps_by_pointer sleep_over"},
        {"littered_by_name", "sleeps_by_pointer sleep_over"},
        {"stale_callback", "sleeps_by_pointer sleep_over"},
        {"stale_callback_alone", "sleeps_by_pointer sleep_over"},
        {"stale_name_then_pointer", "sleeps_by_pointer sleep_over"},
        {"stale_name", "sleeps_under_alloca sleep_over"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_over_any_litter(*state, cases[i][0], cases[i][1], UNWIND_FAILED);
}

static void a_caller_beyond_the_copy_is_not_replaced_by_a_stale_one(void **state)
{
    struct target *target = target_start_scenario(*state, "called_twice");
    target_run_until_blocked(target, SYS_clock_nanosleep);
    for (size_t length = 0; length < 1000; length += 8) {
        target->result =
            unwind_blocked(target->bench->unwinder, target->space, target->registers.sp, target->registers.ip,
                           (struct stack_copy){target->stack, length}, target->locations, TARGET_MAX_DEPTH);
        assert_int_equal(target->result.status, UNWIND_CUT);
        assert_null(strstr(own_functions(target).text, "earlier"));
    }
    target_end(target);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        COMPILERS_TESTS(planted_chains_are_found),
        VARIANT_TEST(planted_chains_are_found, "debug-frame"),
        VARIANT_TEST(planted_chains_are_found, "static"),
        VARIANT_TEST(planted_chains_are_found, "lto"),
        VARIANT_TEST(planted_chains_are_found, "split-dwarf"),
        VARIANT_TEST(planted_chains_are_found, "lld"),
        COMPILERS_TESTS(chains_through_libc_are_found),
        COMPILERS_TESTS(short_copies_and_lists_are_cut),
        COMPILERS_TESTS(every_instruction_reaches_main),
        VARIANT_TEST(every_instruction_reaches_main, "gcc-hardened"),
        VARIANT_TEST(every_instruction_reaches_main, "lld"),
        VARIANT_TEST(the_loader_is_unwound_to_its_entry, "gcc-O2"),
        COMPILERS_TESTS(jit_code_is_crossed_by_frame_pointer),
        VARIANT_TEST(stripped_functions_are_named_by_their_start, "stripped"),
        COMPILERS_TESTS(blocked_threads_are_unwound_without_rbp),
        VARIANT_TEST(blocked_threads_are_unwound_without_rbp, "gcc-hardened"),
        VARIANT_TEST(blocked_threads_are_unwound_without_rbp, "clang-hardened"),
        COMPILERS_TESTS(scanning_passes_stale_return_addresses),
        VARIANT_TEST(scanning_passes_stale_return_addresses, "gcc-hardened"),
        VARIANT_TEST(scanning_passes_stale_return_addresses, "clang-hardened"),
        COMPILERS_TESTS(a_caller_in_doubt_ends_the_stack),
        VARIANT_TEST(a_caller_in_doubt_ends_the_stack, "no-pie"),
        VARIANT_TEST(scanning_passes_stale_return_addresses, "no-pie"),
        COMPILERS_TESTS(a_caller_beyond_the_copy_is_not_replaced_by_a_stale_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
