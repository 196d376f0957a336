#include "analysis/why/profile_paths.h"

#include "base/units.h"
#include "capture/read/series_reader.h"

#define SWITCH_ERROR_NS (300 * MICROSECOND_NS)

static int64_t sample_period_ns(const struct capture *capture)
{
    const struct capture_series *samples = capture_find_series(capture, "samples");
    if (!samples || !samples->count)
        return 0;
    const char *text = capture_property(capture, PROPERTY_FRAMES_HZ);
    long hz = text ? strtol(text, NULL, 10) : 0;
    return hz > 0 ? SECOND_NS / hz : MIN(samples->total / (int64_t)samples->count, 1000 * SECOND_NS);
}

void profile_paths_start(struct profile_paths *paths, const struct capture *capture,
                         const char *frame_function)
{
    const char *sampler = capture_property(capture, "sampler");
    *paths = (struct profile_paths){.stacks.paths = &paths->functions,
                                    .frame_function = frame_function,
                                    .period_ns = sample_period_ns(capture),
                                    .wait_error_ns = sampler && !strcmp(sampler, "polling") ? POLLING_ERROR_NS
                                                                                            : SWITCH_ERROR_NS,
                                    .has_waits = capture_find_series(capture, "waits"),
                                    .collector_category = intern_find(&capture->texts, "gc")};
    paths_start(&paths->zones, capture);
    paths_start(&paths->functions, capture);
    array_extend(&paths->facts, 1);
}

void profile_paths_free(struct profile_paths *paths)
{
    paths_free(&paths->zones);
    paths_free(&paths->functions);
    stack_paths_free(&paths->stacks);
    array_free(&paths->facts);
    map_free(&paths->roles);
    array_free(&paths->run_ns);
}

/* The user may have left out scopes, template arguments and parameters, or written some that the name lacks.
 */
static bool is_called(const char *name, const char *typed)
{
    size_t length = strcspn(typed += strspn(typed, ":"), "(");
    for (const char *at = name; length && (at = memmem(at, strlen(at), typed, length)); at++)
        if ((at == name || at[-1] == ':' || at[-1] == '.') &&
            (!at[length] || at[length] == '(' || at[length] == '<'))
            return true;
    return false;
}

/* The function that makes the frames runs in each, however few samples show it. */
static void note_frame_function(struct profile_paths *paths, uint32_t path)
{
    if (paths->frame_function && is_called(paths_name(&paths->functions, path), paths->frame_function))
        for (; path; path = paths->functions.all.items[path].parent)
            paths->functions.all.items[path].always_runs = true;
}

static enum role role_of(struct profile_paths *paths, const struct path *path)
{
    const struct capture *capture = paths->functions.capture;
    uint64_t key = map_key(path->name, capture_site(capture, path->site).category);
    uint32_t known = map_get(&paths->roles, key);
    enum role role = known ? known - 1 : role_of_site(capture, path->site);
    if (!known)
        map_put(&paths->roles, key, role + 1);
    if (role == ROLE_COMPILER && path_has_role(paths, path->parent, ROLE_DRIVER))
        return ROLE_SHADER_COMPILER;
    return role == ROLE_DECOMPRESSOR && path_has_role(paths, path->parent, ROLE_IMAGE_LOADER)
               ? ROLE_IMAGE_DECODER
               : role;
}

static enum cause_kind kind_of_role(enum role role)
{
    static const enum cause_kind kinds[ROLES] = {
        [ROLE_PRESENT] = CAUSE_GPU,   [ROLE_LOCK] = CAUSE_LOCK,    [ROLE_GIL] = CAUSE_LOCK,
        [ROLE_HEAP_STALL] = CAUSE_GC, [ROLE_COLLECTOR] = CAUSE_GC, [ROLE_ALLOCATOR] = CAUSE_ALLOC};
    return kinds[role];
}

/* The outermost role decides: a lock inside a present call is the driver's business. */
static void note_next_path(struct profile_paths *paths)
{
    uint32_t number = (uint32_t)paths->facts.count;
    struct path *path = &paths->functions.all.items[number];
    struct path_facts facts = *facts_of(paths, path->parent);
    facts.called_from = facts.ended_at = 0;
    facts.role = role_of(paths, path);
    facts.roles |= UINT64_C(1) << facts.role;
    facts.kind = facts.kind ?: kind_of_role(facts.role);
    facts.activity = facts.activity ?: facts.role >= FIRST_ACTIVITY ? number : 0;
    facts.is_named = is_real_name(function_name(paths->functions.capture, path->site));
    facts.is_in_script |=
        facts.role == ROLE_INTERPRETER || capture_site_is_script(paths->functions.capture, path->site);
    path->is_system |= facts.role >= ROLE_HELPER || facts.kind || facts.activity;
    note_frame_function(paths, number);
    array_push(&paths->facts, facts);
}

static uint32_t script_site_of(const struct capture *capture, uint32_t stack)
{
    const struct located_function *functions;
    return capture_location(capture, capture_stack(capture, stack).location, &functions) == 1 &&
                   capture_site_is_script(capture, functions->site)
               ? functions->site
               : 0;
}

/* One function of a script often holds a whole loop, so its first line that was seen says little. */
static void note_script_lines(struct profile_paths *paths, uint32_t stack, uint32_t path)
{
    const struct capture *capture = paths->functions.capture;
    paths->facts.items[path].ended_at =
        script_site_of(capture, stack) ?: paths->functions.all.items[path].site;
    for (uint32_t caller; (caller = capture_stack(capture, stack).parent); stack = caller) {
        uint32_t callers_path = stack_path(&paths->stacks, ROOT_PATH, caller);
        while (paths->functions.all.items[path].parent != callers_path)
            path = paths->functions.all.items[path].parent;
        paths->facts.items[path].called_from =
            paths->facts.items[path].called_from ?: script_site_of(capture, caller);
    }
}

uint32_t site_on_way_to(const struct profile_paths *paths, uint32_t path, uint32_t leaf)
{
    const struct path *all = paths->functions.all.items;
    while (leaf > path && all[leaf].parent != path)
        leaf = all[leaf].parent;
    uint32_t site = leaf > path ? facts_of(paths, leaf)->called_from : facts_of(paths, path)->ended_at;
    return site ?: all[path].site;
}

uint32_t profile_path(struct profile_paths *paths, uint32_t stack)
{
    uint32_t path = stack ? stack_path(&paths->stacks, ROOT_PATH, stack) : ROOT_PATH;
    while (paths->facts.count <= path)
        note_next_path(paths);
    if (facts_of(paths, path)->is_in_script && !facts_of(paths, path)->ended_at)
        note_script_lines(paths, stack, path);
    return path;
}

uint32_t profile_child(struct profile_paths *paths, uint32_t parent, uint32_t site)
{
    uint32_t path = paths_child(&paths->functions, parent, site);
    while (paths->facts.count <= path)
        note_next_path(paths);
    return path;
}

enum cause_kind kind_of_time(const struct profile_paths *paths, uint32_t path, enum entry_state state)
{
    enum cause_kind named = facts_of(paths, path)->kind;
    if (state == STATE_PREEMPTED || state == STATE_LATE)
        return state == STATE_LATE ? CAUSE_LATE : CAUSE_PREEMPTED;
    if (named == CAUSE_GPU ||
        (named == CAUSE_GC && (state == STATE_BLOCKED || path_has_role(paths, path, ROLE_COLLECTOR))))
        return named;
    named = named == CAUSE_GC ? CAUSE_UNKNOWN : named;
    switch (state) {
    case STATE_USER:
        return named == CAUSE_ALLOC ? named : CAUSE_CPU;
    case STATE_KERNEL:
        return named ? named : CAUSE_KERNEL;
    case STATE_UNSEEN:
        return CAUSE_KERNEL;
    case STATE_FAULT:
        return CAUSE_FAULTS;
    case STATE_BLOCKED:
        return named ? CAUSE_LOCK : CAUSE_BLOCKED;
    case STATE_LOCK:
        return CAUSE_LOCK;
    default:
        return CAUSE_UNKNOWN;
    }
}

bool path_lies_under(const struct paths *paths, uint32_t path, uint32_t ancestor)
{
    while (path > ancestor)
        path = paths->all.items[path].parent;
    return path == ancestor;
}
