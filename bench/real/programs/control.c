/* A control loop at 1 kHz. The argument names what disturbs it. */
#include "loop.h"

#include <sys/prctl.h>

APART static void recalibrate(void)
{
    COMPUTE(8 * MS);
}

APART static void control_step(void)
{
    COMPUTE(MS / 10);
}

APART static void compress_logs(void)
{
    COMPUTE(40 * MS);
}

static void *write_logs(void *unused)
{
    while (!usleep(450000))
        RUN(compress_logs);
    return unused;
}

int main(int count, char **words)
{
    need(count == 2, "usage: control overrun|logger|slack|yield");
    const char *mode = words[1];
    start_bystanders();
    if (!strcmp(mode, "logger"))
        start_thread("logger", write_logs);
    /* A lower priority than the rival's, which needs no privilege. */
    if (!strcmp(mode, "logger") || !strcmp(mode, "yield"))
        sink += nice(19);
    for (int step = 0; step < 2000; step++) {
        int64_t due_ns = now_ns() + MS;
        int is_planted = step % 400 == 200;
        control_step();
        if (is_planted && !strcmp(mode, "overrun"))
            RUN(recalibrate);
        int is_slack = is_planted && !strcmp(mode, "slack");
        prctl(PR_SET_TIMERSLACK, is_slack ? 30 * MS : 1);
        sleep_until(due_ns);
        /* Slack only allows the timer to be late. */
        if (is_slack && now_ns() > due_ns + 8 * MS)
            tell_truth("late_timer", due_ns);
    }
}
