#include "record/java_agent.h"

#include "base/error.h"
#include "base/units.h"
#include "record/environment.h"
#include "record/java_attach.h"
#include "sampling/perf_events.h"
#include "sampling/procfs.h"
#include "sampling/timer_source.h"

#include <errno.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    USUAL_ALLOC_INTERVAL_BYTES = 512 << 10
};

int java_agent_find(char **out)
{
    char *folder;
    int rc = environment_library_folder(&folder);
    if (rc < 0)
        return rc;
    char *path = string_format("%s/%s/" JAVA_AGENT_FILE, folder, (const char *)getauxval(AT_PLATFORM));
    free(folder);
    if (!access(path, R_OK)) {
        *out = path;
        return 0;
    }
    free(path);
    return fail(-ENOENT,
                "this judder was built without JDK headers, so it has no agent for the JVM; install a JDK "
                "(openjdk-17-jdk-headless) or set JAVA_HOME, and build judder again");
}

uint32_t java_agent_plain_states(const struct judder_record_options *options)
{
    return options->states > JUDDER_STATE_JAVA_TIMED_WAITING ? options->states
                                                             : MIN(options->states, JUDDER_STATE_BLOCKED);
}

enum java_state java_agent_only_state(const struct judder_record_options *options)
{
    return options->states < JUDDER_STATE_JAVA_BLOCKED || options->flags & JUDDER_RECORD_NO_SAMPLING
               ? JAVA_RUNNABLE
               : (enum java_state)(options->states - JUDDER_STATE_JAVA_BLOCKED + JAVA_BLOCKED);
}

static struct java_wishes wishes_of(const struct judder_record_options *options)
{
    bool samples = !(options->flags & JUDDER_RECORD_NO_SAMPLING), has_perf = !perf_events_denial();
    int64_t period_ns = SECOND_NS / (options->hz ? options->hz : DEFAULT_HZ);
    return (struct java_wishes){
        (samples && options->states <= JUDDER_STATE_RUNNING ? JAVA_WANTS_SAMPLES : 0) |
            (samples && options->states != JUDDER_STATE_RUNNING ? JAVA_WANTS_LOOKS : 0) |
            (options->flags & JUDDER_RECORD_LOCKS ? JAVA_WANTS_LOCKS : 0) |
            (options->flags & JUDDER_RECORD_LOSSLESS ? JAVA_WANTS_NO_LOSS : 0) |
            (options->frame_call ? JAVA_WANTS_CALLS : 0) |
            (has_perf           ? JAVA_MAY_USE_PERF
             : options->process ? JAVA_WANTS_ALL_THREADS
                                : 0),
        has_perf ? period_ns : MAX(period_ns, timer_tick_ns()),
        .alloc_interval_bytes = options->alloc_interval_bytes ? (int64_t)options->alloc_interval_bytes
                                : options->flags & JUDDER_RECORD_ALLOCATIONS ? USUAL_ALLOC_INTERVAL_BYTES
                                                                             : 0};
}

int java_agent_open(struct java_agent *agent, const struct judder_record_options *options, pid_t pid)
{
    if (!(options->flags & JUDDER_RECORD_JVM)) {
        agent->is_missed = pid && java_is_loaded_in(pid);
        return options->states > JUDDER_STATE_JAVA_BLOCKED
                   ? fail(-EINVAL, "WAITING and TIMED_WAITING are Java's states, and need --jvm")
                   : 0;
    }
    const char *method = options->frame_on     ? options->frame_on
                         : options->frame_call ? options->frame_call
                                               : "";
    const char *dot = memrchr(method, '.', strcspn(method, "("));
    if (*method &&
        (!dot || dot == method || !strcspn(dot + 1, "(") || strlen(method) >= sizeof agent->wishes.method))
        return fail(-EINVAL,
                    "with --jvm, frames come from a method with its class, such as pkg.Class.method");
    if (*method && options->process)
        return fail(-ENOTSUP,
                    "frames from a method need a breakpoint, and a running JVM grants none; launch it "
                    "with `judder record --jvm --frame-on METHOD -- java ...`");
    agent->wishes = wishes_of(options);
    snprintf(agent->wishes.method, sizeof agent->wishes.method, "%s", method);
    int rc = java_agent_find(&agent->path);
    return rc >= 0 && pid ? java_attach_check(pid) : rc;
}

char *java_agent_hint(struct java_agent *agent, const struct wire_arena *arena)
{
    if (agent->path || agent->has_hinted ||
        !(agent->is_missed || (arena && arena->header.java_sign == WIRE_JAVA_SIGN)))
        return NULL;
    agent->has_hinted = true;
    char *path = NULL;
    int rc = java_agent_find(&path);
    free(path);
    return string_format("the program runs a JVM; %s",
                         rc < 0 ? error_message()
                                : "add --jvm to see its Java methods, objects, locks and collections");
}

static char *spell_wishes(const struct java_wishes *wishes)
{
    return string_format("%u:%" PRId64 ":%" PRId64 ":%s", wishes->flags, wishes->period_ns,
                         wishes->alloc_interval_bytes, wishes->method);
}

char *java_agent_option(const struct java_agent *agent)
{
    char *wishes = spell_wishes(&agent->wishes),
         *option = agent->path ? string_format("-agentpath:%s=%s", agent->path, wishes) : NULL;
    free(wishes);
    return option;
}

static uint64_t seccomp_filters(pid_t pid)
{
    return procfs_status_number(pid, pid, "Seccomp", 10) +
           procfs_status_number(pid, pid, "Seccomp_filters", 10);
}

/* The first load brings the probe, so that a second recorder is turned away before it disturbs the first. */
int java_agent_attach(struct java_agent *agent, struct arena_host *host, pid_t pid,
                      struct arena_settings settings)
{
    /* A sandbox that judder is not in may kill a process that opens a perf event. */
    if (seccomp_filters(pid) > seccomp_filters(getpid()))
        agent->wishes.flags &= ~(unsigned)JAVA_MAY_USE_PERF;
    int rc = arena_host_attach(host, pid, settings);
    if (rc == -ENOENT && (rc = java_attach_load(pid, agent->path, "")) >= 0)
        rc = arena_host_attach(host, pid, settings);
    if (rc == -EBUSY)
        error_set("another recorder is recording it, and a JVM serves one at a time");
    char *wishes = spell_wishes(&agent->wishes);
    rc = rc < 0 ? rc : java_attach_load(pid, agent->path, wishes);
    free(wishes);
    return rc < 0 ? fail(rc, "cannot attach to the JVM in process %d: %s", pid, error_message()) : 0;
}

void java_agent_free(struct java_agent *agent)
{
    free(agent->path);
}
