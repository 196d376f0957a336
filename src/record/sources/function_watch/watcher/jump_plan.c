#include "record/sources/function_watch/watcher/jump_plan.h"

#include "record/sources/function_watch/watcher/jump_calls.h"
#include "record/sources/function_watch/watcher/stub.h"

#include <sys/stat.h>
#include <unistd.h>

/* Another thread can take a stub's page before it is mapped. */
enum {
    MAX_ATTEMPTS = 4
};

struct planning {
    struct jump_plan *plan;
    pid_t pid;
    const struct watcher_request *request;
    const struct sighting *sighting;
    bool may_write;
    bool is_used[MAX_WATCHED_SITES];
};

void jump_plan_add(struct jump_plan *plan, struct watcher_step step, int fd)
{
    plan->steps[plan->count] = step;
    plan->fds[plan->count++] = fd;
}

static void set_state(struct planning *planning, size_t site, uint64_t entry, enum site_state state)
{
    jump_plan_add(planning->plan,
                  (struct watcher_step){
                      .kind = STEP_SET_STATE, .site = (uint8_t)site, .state = (uint8_t)state, .entry = entry},
                  -1);
}

static enum jump_routine routine_for(const struct jump_site *site)
{
    if (!site->wraps)
        return ROUTINE_NOTICE;
    if (site->argument_bytes <= SMALL_ARGUMENT_BYTES)
        return ROUTINE_SMALL_WRAPPER;
    return site->argument_bytes <= MEDIUM_ARGUMENT_BYTES ? ROUTINE_MEDIUM_WRAPPER : ROUTINE_LARGE_WRAPPER;
}

static const char *obstacle_at(const struct planning *planning, uint64_t entry, bool wraps)
{
    const struct jump_site *site = search_jump_site(entry, wraps);
    if (!site->obstacle && site->displaces_call && planning->request->may_have_shadow_stack)
        return "it starts with a call, and has a shadow stack";
    return site->obstacle;
}

static bool write_jump(struct planning *planning, size_t number, uint64_t entry, bool wraps)
{
    struct jump_plan *plan = planning->plan;
    if (!planning->may_write || obstacle_at(planning, entry, wraps))
        return false;
    const struct jump_site *site = search_jump_site(entry, wraps);
    struct watcher_step step = {.kind = STEP_WRITE_JUMP,
                                .site = (uint8_t)number,
                                .state = SITE_ON,
                                .entry = entry,
                                .stub = stub_find_page(planning->pid, entry, plan->steps, plan->count),
                                .loader_state = planning->sighting->loader_state};
    uint64_t routine = planning->request->routines[routine_for(site)];
    int fd = step.stub ? stub_make(search_region_at(entry), site, routine, &step) : -1;
    if (fd >= 0)
        jump_plan_add(plan, step, fd);
    plan->is_tentative |= fd >= 0;
    return fd >= 0;
}

/* MAX_WATCHED_SITES if there is none. */
static size_t site_of(const struct planning *planning, uint64_t entry)
{
    size_t site = 0;
    while (site < MAX_WATCHED_SITES &&
           !(planning->is_used[site] && planning->request->entries[site] == entry))
        site++;
    return site;
}

static size_t take_free_site(struct planning *planning)
{
    size_t site = 0;
    while (site < MAX_WATCHED_SITES && planning->is_used[site])
        site++;
    if (site < MAX_WATCHED_SITES)
        planning->is_used[site] = true;
    return site;
}

static bool shares_our_clock(pid_t pid)
{
    char *path = string_format("/proc/%d/ns/time", pid);
    struct stat ours, theirs;
    bool is_same = stat(path, &theirs) || stat("/proc/self/ns/time", &ours) || ours.st_ino == theirs.st_ino;
    free(path);
    return is_same;
}

/* One function without a jump puts all under breakpoints, or calls would be counted twice or paired amiss. */
static const char *find_obstacle(const struct planning *planning, unsigned attempt)
{
    const struct addresses *entries = &planning->sighting->entries;
    for (size_t i = 0; i < entries->count; i++) {
        const char *obstacle = obstacle_at(planning, entries->items[i], search_state()->wants_returns);
        if (obstacle)
            return obstacle;
    }
    for (size_t i = 0; i < entries->count; i++) {
        size_t site = site_of(planning, entries->items[i]);
        if (site < MAX_WATCHED_SITES ? planning->request->states[site] == SITE_REFUSED : !planning->may_write)
            return "its code could not be changed safely";
    }
    if (entries->count && !planning->request->has_ring && (attempt || jump_calls_fd() < 0))
        return "there is no memory for reporting its calls";
    return !entries->count || shares_our_clock(planning->pid) ? NULL : "it is in a time namespace";
}

static void add_sites(struct planning *planning)
{
    struct jump_plan *plan = planning->plan;
    const struct addresses *entries = &planning->sighting->entries;
    bool is_new[MAX_WATCHED_SITES];
    for (size_t i = 0; i < entries->count; i++)
        is_new[i] = site_of(planning, entries->items[i]) == MAX_WATCHED_SITES;
    for (size_t i = 0; i < entries->count; i++) {
        size_t site = is_new[i] ? take_free_site(planning) : 0;
        if (site == MAX_WATCHED_SITES) {
            plan->obstacle = "too many functions have had its name";
        } else if (is_new[i] && (plan->obstacle || !write_jump(planning, site, entries->items[i],
                                                               search_state()->wants_returns))) {
            set_state(planning, site, entries->items[i], SITE_REFUSED);
            plan->is_tentative |= !plan->obstacle;
        }
    }
}

static void switch_sites(struct planning *planning)
{
    const struct watcher_request *request = planning->request;
    for (size_t site = 0; site < MAX_WATCHED_SITES; site++) {
        uint64_t entry = request->entries[site];
        bool has_jump = request->states[site] == SITE_ON || request->states[site] == SITE_OFF;
        enum site_state wanted =
            !planning->plan->obstacle && addresses_hold(&planning->sighting->entries, entry) ? SITE_ON
                                                                                             : SITE_OFF;
        if (has_jump && search_region_at(entry) && wanted != request->states[site])
            set_state(planning, site, entry, wanted);
    }
}

static void add_hook(struct planning *planning, size_t site, uint64_t entry)
{
    if (entry && planning->request->states[site] == SITE_FREE &&
        !addresses_hold(&planning->sighting->entries, entry))
        write_jump(planning, site, entry, false);
}

void jump_plan_make(struct jump_plan *plan, pid_t pid, const struct watcher_request *request,
                    const struct sighting *sighting, unsigned attempt)
{
    *plan = (struct jump_plan){0};
    struct planning planning = {plan, pid, request, sighting,
                                .may_write = request->is_code_fresh && attempt < MAX_ATTEMPTS};
    for (size_t site = 0; site < MAX_WATCHED_SITES; site++) {
        planning.is_used[site] =
            request->states[site] != SITE_FREE && search_region_at(request->entries[site]);
        if (request->states[site] != SITE_FREE && !planning.is_used[site])
            set_state(&planning, site, 0, SITE_FREE);
    }
    plan->obstacle = find_obstacle(&planning, attempt);
    if (sighting->entries.count && !plan->obstacle && !request->has_ring) {
        jump_plan_add(plan,
                      (struct watcher_step){.kind = STEP_MAP_RING,
                                            .place = sighting->clock_function,
                                            .pid_namespace = jump_calls_namespace(pid)},
                      dup(jump_calls_fd()));
        plan->is_tentative = true;
    }
    add_sites(&planning);
    switch_sites(&planning);
    if (request->occasion != OCCASION_START)
        return;
    bool is_tentative = plan->is_tentative;
    add_hook(&planning, EXEC_SITE, sighting->exec_function);
    /* Waiting for each new library's symbols would lengthen frames, so only a missing function is worth it.
     */
    if (!sighting->entries.count || sighting->is_in_system_library)
        add_hook(&planning, LOADER_SITE, sighting->loader_state ? sighting->loader_hook : 0);
    plan->is_tentative = is_tentative;
}
