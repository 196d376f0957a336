/* Stacks found without any register, among the stale frames of earlier system calls. */
#include "target.h"

static struct target *start_in_kernel(struct bench *bench, const char *scenario)
{
    struct target *target = target_start_fixture(bench, "calls", scenario);
    target_run_to_stop(target);
    target_run_to_system_call(target);
    return target;
}

/* Leaves out libc's start-up frames, whose names depend on its debug file. */
static void expect_ending(struct target *target, const char *ending, enum unwind_status status)
{
    struct text found = all_functions(target);
    size_t length = strlen(found.text);
    assert_string_equal(found.text + length - MIN(length, strlen(ending)), ending);
    assert_int_equal(target->result.status, status);
}

static void expect_chain(struct bench *bench, const char *scenario, const char *ending)
{
    struct target *target = start_in_kernel(bench, scenario);
    target_unwind_in_kernel(target, TARGET_MAX_DEPTH);
    expect_ending(target, ending, UNWIND_COMPLETE);
    target_end(target);
}

static void live_chains_end_in_the_wrapper(void **state)
{
    expect_chain(*state, "reads", "main run reads read");
    expect_chain(*state, "draws", "main run draws getentropy");
    expect_chain(*state, "maps", "main run maps mmap");
    expect_chain(*state, "threaded", "worker reads read");
}

static void frames_of_varying_size_are_crossed(void **state)
{
    expect_chain(*state, "odd_frames", "main run odd_frames realigned under_alloca read");
    expect_chain(*state, "passes_many", "main run passes_many takes_many draws getentropy");
}

static void tail_calls_are_followed(void **state)
{
    expect_chain(*state, "relays", "main run relays relay draws getentropy");
    expect_chain(*state, "unmaps_by_tail_call", "main run unmaps_by_tail_call passes_on munmap");
    expect_chain(*state, "unmaps_after_clock", "main run unmaps_after_clock unmaps munmap");
}

static void doubt_ends_the_chain_early(void **state)
{
    expect_chain(*state, "one_callback", "main run one_callback reads read");
    expect_chain(*state, "two_callbacks", "main run two_callbacks");
}

static void chains_inside_libc_match_the_registers(void **state)
{
    struct target *target = start_in_kernel(*state, "allocates");
    struct text truth = all_functions(target);
    target_unwind_in_kernel(target, TARGET_MAX_DEPTH);
    assert_string_equal(all_functions(target).text, truth.text);
    target_end(target);
}

static void short_windows_and_lists_are_cut(void **state)
{
    struct target *target = start_in_kernel(*state, "beyond_window");
    target_unwind_in_kernel(target, TARGET_MAX_DEPTH);
    expect_ending(target, "beyond_window draws getentropy", UNWIND_CUT);
    assert_int_equal(target->result.count, 3);
    target_unwind_in_kernel(target, 2);
    expect_ending(target, "draws getentropy", UNWIND_CUT);
    assert_int_equal(target->result.count, 2);
    target_end(target);
}

static void a_thread_in_its_own_code_has_no_chain(void **state)
{
    struct target *target = target_start_fixture(*state, "calls", "computes");
    target_run_to_stop(target);
    target_unwind_in_kernel(target, TARGET_MAX_DEPTH);
    assert_int_equal(target->result.count, 0);
    target_end(target);
}

static void only_the_address_after_syscall_follows_one(void **state)
{
    const char *const scenarios[] = {"draws", "reads", "threaded"};
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        struct target *target = start_in_kernel(*state, scenarios[i]);
        assert_true(target->result.follows_system_call);
        const uint64_t ip = target->registers.ip, others[] = {ip - 2, ip + 1, 0};
        for (size_t j = 0; j < COUNT_OF(others); j++) {
            target->registers.ip = others[j];
            target_unwind(target, target->stack_bytes, TARGET_MAX_DEPTH);
            assert_false(target->result.follows_system_call);
        }
        target_end(target);
    }
}

/* glibc takes another way to the kernel once a program has threads. */
static void stacks_from_registers_end_in_the_wrapper(void **state)
{
    const char *const scenarios[] = {"reads", "threaded"};
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        struct target *target = start_in_kernel(*state, scenarios[i]);
        expect_ending(target, " reads read", UNWIND_COMPLETE);
        target_end(target);
    }
}

/* Sleeps and reads go through the same functions of glibc, and only their numbers tell them apart. */
static void a_stale_sleep_does_not_compete_with_a_read(void **state)
{
    expect_chain(*state, "callback_after_sleep", "main run callback_after_sleep reads read");
}

#define ALL_BUILDS_TESTS(function)                                                                   \
    COMPILERS_TESTS(function), VARIANT_TEST(function, "gcc-O1"), VARIANT_TEST(function, "clang-O3"), \
        VARIANT_TEST(function, "gcc-hardened"), VARIANT_TEST(function, "no-plt"),                    \
        VARIANT_TEST(function, "static")

int main(void)
{
    const struct CMUnitTest tests[] = {
        ALL_BUILDS_TESTS(live_chains_end_in_the_wrapper),
        ALL_BUILDS_TESTS(frames_of_varying_size_are_crossed),
        ALL_BUILDS_TESTS(tail_calls_are_followed),
        ALL_BUILDS_TESTS(doubt_ends_the_chain_early),
        ALL_BUILDS_TESTS(short_windows_and_lists_are_cut),
        ALL_BUILDS_TESTS(a_thread_in_its_own_code_has_no_chain),
        VARIANT_TEST(chains_inside_libc_match_the_registers, "gcc-O2"),
        VARIANT_TEST(chains_inside_libc_match_the_registers, "static"),
        VARIANT_TEST(stacks_from_registers_end_in_the_wrapper, "gcc-O2"),
        VARIANT_TEST(stacks_from_registers_end_in_the_wrapper, "static"),
        VARIANT_TEST(a_stale_sleep_does_not_compete_with_a_read, "gcc-O2"),
        VARIANT_TEST(only_the_address_after_syscall_follows_one, "gcc-O2"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
