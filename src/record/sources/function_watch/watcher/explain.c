#include "record/sources/function_watch/watcher/explain.h"

#include "base/error.h"
#include "os/procfs.h"
#include "record/sources/function_watch/watcher/outbox.h"
#include "record/sources/function_watch/watcher/search.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static pid_t explainer;

static bool list_inlining_callers(uint32_t first_module, uint32_t last_module)
{
    const struct search *search = search_state();
    function_names callers = {0};
    const struct module *module;
    for (uint32_t id = first_module; id <= last_module && (module = module_set_get(search->modules, id));
         id++)
        if (search_covers(module) && !module->is_system)
            find_inlining_callers(search->finder, id, search->function, &callers);
    size_t count = callers.count;
    for (size_t i = 0; i < count; i++)
        error_list(i, callers.items[i]);
    array_free(&callers);
    return count;
}

static void list_near_names(void)
{
    const struct search *search = search_state();
    struct near_names nearest = {0};
    const struct module *module;
    /* Of names that are equally near, the first offered stays. */
    for (int is_system = 0; is_system < 2; is_system++)
        for (uint32_t id = 1; (module = module_set_get(search->modules, id)); id++)
            if (search_covers(module) && module->is_system == is_system)
                find_near_names(search->finder, id, search->function, &nearest);
    error_set("no function is named %s%s", search->function,
              nearest.count ? "; the nearest names" : ", or anything like it; is the program stripped?");
    for (size_t i = 0; i < nearest.count; i++)
        error_list(i, nearest.items[i].name);
}

int explain_absence(void)
{
    const struct search *search = search_state();
    if (!module_set_get(search->modules, 1))
        return fail(-ENOENT, "no program ran for long enough to be searched for %s", search->function);
    if (search->has_seen_ifunc)
        return fail(-ENOENT,
                    "%s is an indirect function, whose code the loader picks; name one of its callers",
                    search->function);
    error_set("%s exists only inlined; mark it noinline, or name a function that it was inlined into",
              search->function);
    if (!list_inlining_callers(1, UINT32_MAX))
        list_near_names();
    return -ENOENT;
}

static void warn_of_absence(void)
{
    explain_absence();
    error_set("no frames yet, unless a later library or program brings the function: %s", error_message());
    outbox_send_warning_now();
}

static void warn_of_inlining(void)
{
    const struct search *search = search_state();
    error_set("some calls of %s make no frame, because it was inlined into", search->function);
    if (list_inlining_callers(search->first_home, search->first_home))
        outbox_send_warning_now();
}

/* A copy of a breakpoint's descriptor would keep it armed. */
static void close_perf_events(void)
{
    fd_array fds = {0};
    procfs_find_descriptors(PROCFS_SELF, "anon_inode:[perf_event]", SIZE_MAX, &fds);
    array_each (fd, &fds)
        close(*fd);
    array_free(&fds);
}

static void run_in_child(void (*job)(void))
{
    int ready[2];
    if (pipe(ready))
        return;
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        close_perf_events();
        close(ready[1]);
        job();
        _exit(0);
    }
    close(ready[1]);
    char nothing;
    TEMP_FAILURE_RETRY(read(ready[0], &nothing, 1));
    close(ready[0]);
    explainer = MAX(child, 0);
}

void explain_check(bool is_overdue)
{
    static bool has_told_absence, has_told_inlining;
    bool is_found = search_state()->first_home;
    if (explainer)
        return;
    if (is_found && !has_told_inlining) {
        has_told_inlining = true;
        run_in_child(warn_of_inlining);
    } else if (!is_found && is_overdue && !has_told_absence) {
        has_told_absence = true;
        run_in_child(warn_of_absence);
    }
}

bool explain_is_busy(void)
{
    return explainer;
}

void explain_note_exit(pid_t child)
{
    if (child == explainer)
        explainer = 0;
}
