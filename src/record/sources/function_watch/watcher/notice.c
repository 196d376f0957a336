#include "record/sources/function_watch/watcher/notice.h"

#include "base/error.h"
#include "record/sources/function_watch/watcher/outbox.h"
#include "record/sources/function_watch/watcher/rings.h"
#include "record/sources/function_watch/watcher/search.h"

void notice_breakpoints(const char *obstacle)
{
    const struct search *search = search_state();
    error_set("%s is watched with hardware breakpoints, since %s. Each call takes some %d µs longer",
              search->function, obstacle, search->wants_returns ? 20 : 12);
    outbox_notice();
}

void notice_ptrace(const char *obstacle)
{
    const struct search *search = search_state();
    bool has_perf = rings_are_open();
    error_set("%s is watched with ptrace, since %s, and %s. Each call stops its thread for some %d µs, and "
              "for longer on a busy machine. A blocking write may come back short, %s",
              search->function, obstacle,
              has_perf ? "perf events cannot see it return" : "perf events cannot be used",
              search->wants_returns ? 200 : 90,
              has_perf ? "and killing " WATCHER_NAME " may leave the program stopped"
                       : "a blocked or ignored SIGTRAP is reset, and killing " WATCHER_NAME
                         " with SIGKILL kills the program");
    outbox_notice();
}
