#include "record/sources/waits/quotas.h"

#define READING_PERIOD_NS (50 * MILLISECOND_NS)
/* A process may be moved, and a limit set, at any time. A launcher does so as the program starts. */
#define FIRST_FINDING_PERIOD_NS (50 * MILLISECOND_NS)
#define FINDING_PERIOD_NS SECOND_NS
#define FINDING_GAP_NS (10 * MILLISECOND_NS)
#define ROUGHNESS_NS MILLISECOND_NS /* of a polled wait's end */

enum {
    MAX_QUOTAS = 64, /* a process has a bit for each */
    KEPT_THROTTLES = 8,
};

struct quota {
    char *path, *name;
    int64_t throttled_ns, read_ns;
    /* The kernel adds to the sum as it lifts the throttle, which it did between these two times. */
    struct throttle {
        int64_t after_ns, before_ns, length_ns;
    } throttles[KEPT_THROTTLES];
    size_t throttle_count;
};

static bool has_limit(const struct cgroup_mount *mount, const char *path)
{
    char line[64]; /* without one, "-1" in version 1 and "max" in version 2 */
    cgroup_read(mount, path, mount->controller ? "cpu.cfs_quota_us" : "cpu.max", line, sizeof line);
    return strtoll(line, NULL, 10) > 0;
}

static void read_quota(const struct cgroup_mount *mount, struct quota *quota)
{
    char text[1024];
    int64_t now_ns = monotonic_ns();
    const char *key = mount->controller ? "\nthrottled_time " : "\nthrottled_usec ";
    cgroup_read(mount, quota->path, "cpu.stat", text, sizeof text);
    const char *line = strstr(text, key);
    int64_t throttled_ns =
        !line ? quota->throttled_ns
              : strtoll(line + strlen(key), NULL, 10) * (mount->controller ? 1 : MICROSECOND_NS);
    if (quota->read_ns && throttled_ns > quota->throttled_ns)
        quota->throttles[quota->throttle_count++ % KEPT_THROTTLES] =
            (struct throttle){quota->read_ns, monotonic_ns(), throttled_ns - quota->throttled_ns};
    quota->throttled_ns = throttled_ns;
    quota->read_ns = now_ns;
}

static uint64_t bit_of(struct quotas *quotas, const char *path)
{
    size_t at = 0;
    while (at < quotas->all.count && strcmp(quotas->all.items[at].path, path) != 0)
        at++;
    if (at == MAX_QUOTAS)
        return 0;
    const char *root = quotas->mount.root;
    if (at == quotas->all.count)
        array_push(&quotas->all,
                   (struct quota){string_copy(path),
                                  .name = string_format("%s%s", root, *root || *path ? path : "/")});
    return UINT64_C(1) << at;
}

static void find_limits(struct quotas *quotas, struct seen_process *process, int64_t now_ns)
{
    if (!quotas->found_ns)
        quotas->mount = cgroup_mount_find("cpu");
    quotas->found_ns = now_ns;
    struct process_quotas *own = &process->quotas;
    own->period_ns = MIN(MAX(2 * own->period_ns, FIRST_FINDING_PERIOD_NS), FINDING_PERIOD_NS);
    own->found_ns = now_ns;
    own->bits = 0;
    char *path = cgroup_of_process(&quotas->mount, process->pid);
    for (char *end = path ? path + strlen(path) : NULL; end; end = strrchr(path, '/')) {
        *end = 0;
        own->bits |= has_limit(&quotas->mount, path) ? bit_of(quotas, path) : 0;
    }
    free(path);
}

void quotas_tend(struct quotas *quotas, struct seen_process *process, int64_t now_ns)
{
    struct process_quotas *own = &process->quotas;
    if (now_ns - own->found_ns >= own->period_ns && now_ns - quotas->found_ns >= FINDING_GAP_NS)
        find_limits(quotas, process, now_ns);
    for (size_t at = 0; at < quotas->all.count; at++)
        if (own->bits >> at & 1 && now_ns - quotas->all.items[at].read_ns >= READING_PERIOD_NS)
            read_quota(&quotas->mount, &quotas->all.items[at]);
}

struct throttling quotas_find(struct quotas *quotas, const struct seen_process *process, int64_t start_ns,
                              int64_t end_ns)
{
    struct throttling found = {0};
    int64_t longest_ns = (end_ns - start_ns) / 2;
    for (size_t at = 0; at < quotas->all.count; at++) {
        struct quota *quota = &quotas->all.items[at];
        if (!(process->quotas.bits >> at & 1))
            continue;
        if (quota->read_ns < end_ns)
            read_quota(&quotas->mount, quota);
        for (size_t i = 0; i < MIN(quota->throttle_count, KEPT_THROTTLES); i++) {
            const struct throttle *throttle = &quota->throttles[i];
            if (throttle->before_ns <= start_ns || throttle->after_ns > end_ns + ROUGHNESS_NS ||
                throttle->length_ns < longest_ns)
                continue;
            longest_ns = throttle->length_ns;
            found = (struct throttling){quota->name, start_ns - throttle->after_ns <= 2 * READING_PERIOD_NS};
        }
    }
    return found;
}

void quotas_free(struct quotas *quotas)
{
    array_each (quota, &quotas->all) {
        free(quota->path);
        free(quota->name);
    }
    array_free(&quotas->all);
    cgroup_mount_free(&quotas->mount);
}
