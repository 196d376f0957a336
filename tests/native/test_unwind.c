#include "target.h"

#include <inttypes.h>
#include <sys/syscall.h>
#include <unistd.h>

static void expect(struct target *target, const char *chain, enum unwind_status status, bool inferred)
{
    assert_string_equal(own_functions(target).text, chain);
    assert_int_equal(target->result.status, status);
    assert_int_equal(target->result.inferred, inferred);
}

static void expect_at_stop(struct bench *bench, const char *scenario, const char *chain,
                           enum unwind_status status)
{
    struct target *target = target_start_scenario(bench, scenario);
    target_run_to_stop(target);
    expect(target, chain, status, false);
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
    expect(target, chain.text, UNWIND_COMPLETE, false);

    target_unwind(target, target->stack_bytes, target->result.count);
    expect(target, chain.text, UNWIND_COMPLETE, false);
    target_unwind(target, target->stack_bytes, 3);
    expect(target, "recurse recurse leaf", UNWIND_CUT, false);
    target_unwind(target, 2600, TARGET_MAX_DEPTH);
    expect(target, "recurse recurse recurse leaf", UNWIND_CUT, false);
    target_unwind(target, 0, TARGET_MAX_DEPTH);
    expect(target, "leaf", UNWIND_CUT, false);
    target_end(target);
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
            target->result.status != UNWIND_COMPLETE || target->result.inferred)
            fail_msg("at 0x%" PRIx64 ": %s", target->locations[0].address, all_functions(target).text);
        struct symbolized leaf = symbolize(bench->symbolizer, target->locations[0]);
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
    expect(target, "main jitted [jit] leaf", UNWIND_COMPLETE, false);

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
                                const char *chain, bool inferred)
{
    struct target *target = target_start_scenario(bench, scenario);
    target_run_until_blocked(target, system_call);
    expect(target, chain, UNWIND_COMPLETE, inferred);
    target_end(target);
}

static void blocked_threads_are_unwound_without_rbp(void **state)
{
    expect_when_blocked(*state, "sleeps", SYS_clock_nanosleep, "main sleeps", false);
    expect_when_blocked(*state, "reads", SYS_read, "main reads", false);
    expect_when_blocked(*state, "locks", SYS_futex, "main locks", false);
}

static void scanning_passes_stale_return_addresses(void **state)
{
    expect_when_blocked(*state, "littered", SYS_clock_nanosleep, "main littered sleeps_under_alloca", true);
    expect_when_blocked(*state, "littered_indirect", SYS_clock_nanosleep,
                        "main littered_indirect sleeps_under_alloca", true);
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
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
