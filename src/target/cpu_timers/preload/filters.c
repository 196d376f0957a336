/* Tries our system calls on each seccomp filter before the program installs it, and ends sampling if the
 * filter would do anything but let them pass. */
#include "target/cpu_timers/preload/wrapping.h"
#include "target/cpu_timers/sample.h"
#include "target/preload/seccomp_filter.h"

#include <fcntl.h>
#include <string.h>

static _Atomic uint32_t own_filters;
static _Atomic unsigned own_verdict; /* of all those */

static unsigned judge(const struct sock_fprog *filter)
{
    unsigned verdict = 0;
    for (const struct needed_call *needed = needed_calls; needed < needed_calls + needed_call_count;
         needed++) {
        struct seccomp_data call = {.nr = needed->number};
        memcpy(call.args, needed->arguments, sizeof call.args);
        if (!seccomp_filter_allows(filter, call))
            verdict |= needed->verdict;
    }
    return verdict;
}

static bool is_readable(const void *start, size_t bytes)
{
    for (uintptr_t at = (uintptr_t)start; at - (uintptr_t)start < bytes;
         at = (at | (TIMER_PAGE_BYTES - 1)) + 1)
        if (!is_page_readable(at))
            return false;
    return true;
}

void filters_prepare_for(const struct sock_fprog *filter)
{
    if (!threads_connect() || !timers_enter())
        return;
    bool is_faulty = filter && !(is_readable(filter, sizeof *filter) &&
                                 is_readable(filter->filter, filter->len * sizeof *filter->filter));
    timers_leave();
    if (is_faulty) /* the kernel will refuse it */
        return;
    unsigned verdict = filter ? judge(filter) : TIMER_FORBIDS_SAMPLING;
    timers_header->later_verdict |= verdict;
    uint32_t count = ++own_filters, most = timers_header->judged_filters;
    while (most < count && !atomic_compare_exchange_weak(&timers_header->judged_filters, &most, count))
        continue;
    if (verdict & TIMER_FORBIDS_SAMPLING) {
        threads_quit(TIMER_LOSS_FILTER);
        late_signals_await(!(own_verdict & TIMER_FORBIDS_LOOKING));
    } else if (verdict & TIMER_FORBIDS_READING) {
        sample_must_not_read = true;
        timers_await_others();
    }
    own_verdict |= verdict;
}

/* Kernels before 5.9 tell only the mode, which is 2 with any number of filters. */
static uint32_t count_filters(void)
{
    static const char field[] = "\nSeccomp";
    long fd = RAW_CALL(SYS_openat, AT_FDCWD, "/proc/self/status", O_RDONLY | O_CLOEXEC);
    uint32_t value = UINT32_MAX;
    size_t matched = 0;
    char text[1024] = {0};
    for (long length; (length = RAW_CALL(SYS_read, fd, text, sizeof text)) > 0;) {
        for (const char *at = text; at < text + length; at++) {
            if (matched < sizeof field - 1 || *at == '\n')
                matched = *at == '\n' ? 1 : *at == field[matched] ? matched + 1 : 0;
            else if (*at == ':')
                value = 0;
            else if (*at >= '0' && *at <= '9')
                value = 10 * value + (uint32_t)(*at - '0');
        }
    }
    RAW_CALL(SYS_close, fd);
    return value;
}

bool filters_are_inherited(void)
{
    return own_filters <= timers_header->first_filters;
}

unsigned filters_judge_inherited(void)
{
    const struct timer_header *header = timers_header;
    own_filters = count_filters();
    unsigned verdict = own_filters <= header->first_filters    ? header->first_verdict
                       : own_filters <= header->judged_filters ? header->first_verdict | header->later_verdict
                                                               : TIMER_FORBIDS_SAMPLING;
    own_verdict = verdict;
    return verdict;
}
