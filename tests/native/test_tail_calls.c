#include "target.h"

static void a_tail_caller_is_shown_without_its_inlining(void **state)
{
    struct bench *bench = *state;
    struct target *target = target_start_fixture(bench, "calls", "stalls");
    target_run_to_stop(target);
    target_run_to_system_call(target);
    assert_string_equal(own_functions(target).text, "main run stalls stall");

    target->result = unwind_blocked(
        bench->unwinder, target->space, target->registers.sp, target->registers.ip,
        (struct stack_copy){target->stack, target->stack_bytes}, target->locations, TARGET_MAX_DEPTH);
    assert_string_equal(own_functions(target).text, "main run stalls stall");
    target_end(target);
}

static void a_tail_caller_takes_room_like_any_other(void **state)
{
    struct target *target = target_start_fixture(*state, "calls", "relays");
    target_run_to_stop(target);
    assert_string_equal(own_functions(target).text, "main run relays relay draws");
    target_unwind(target, target->stack_bytes, 2);
    assert_string_equal(own_functions(target).text, "relay draws");
    assert_int_equal(target->result.status, UNWIND_CUT);
    target_end(target);
}

static void pieces_and_thunks_add_no_frame(void **state)
{
    const char *const chains[] = {"main run pieces split", "main run pieces unlike_its_name",
                                  "main run pieces split"};
    struct target *target = target_start_fixture(*state, "calls", "pieces");
    for (size_t i = 0; i < COUNT_OF(chains); i++) {
        target_run_to_stop(target);
        assert_string_equal(own_functions(target).text, chains[i]);
    }
    target_end(target);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        VARIANT_TEST(a_tail_caller_is_shown_without_its_inlining, "gcc-O2"),
        VARIANT_TEST(a_tail_caller_is_shown_without_its_inlining, "clang-O2"),
        VARIANT_TEST(a_tail_caller_is_shown_without_its_inlining, "no-plt"),
        COMPILERS_TESTS(a_tail_caller_takes_room_like_any_other),
        VARIANT_TEST(pieces_and_thunks_add_no_frame, "gcc-O2"),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
