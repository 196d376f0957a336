#include "target/preload/next_environment.h"

#include "target/preload/services.h"
#include "target/probe/process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="
#define PLATFORM "$PLATFORM"
#define OUR_MARK "/" PLATFORM "/libjudder-"

static const char *value_of(char *const *variables, const char *start)
{
    for (; variables && *variables; variables++)
        if (!strncmp(*variables, start, strlen(start)))
            return *variables + strlen(start);
    return "";
}

/* All this mostly runs in a child of fork(), where each further part of libc costs a fault. So the platform
 * is looked up at the start, and the searches are plain loops. */
__attribute__((constructor)) static const char *own_platform(void)
{
    static const char *_Atomic platform USED_AT_START;
    int callers_errno = errno;
    if (!platform)
        platform = (const char *)getauxval(AT_PLATFORM);
    errno = callers_errno;
    return platform;
}

static size_t entry_length(const char *entry)
{
    size_t length = 0;
    while (entry[length] && entry[length] != ':' && entry[length] != ' ')
        length++;
    return length;
}

static const char *find_mark(const char *entry, size_t length)
{
    for (const char *at = entry; at < entry + length; at++)
        if (*at == '/' && !strncmp(at, OUR_MARK, strlen(OUR_MARK)))
            return at;
    return NULL;
}

/* The loader calls access() too, so no seccomp filter that lets a program start forbids it. */
static bool is_ours_and_unreadable(const char *entry, size_t length)
{
    const char *mark = find_mark(entry, length), *platform = mark ? own_platform() : NULL;
    int callers_errno = errno;
    bool is_unreadable = false;
    if (platform) {
        const char *rest = mark + strlen("/" PLATFORM);
        char path[length + strlen(platform) + 1];
        char *end = stpcpy(mempcpy(path, entry, (size_t)(mark + 1 - entry)), platform);
        *(char *)mempcpy(end, rest, (size_t)(entry + length - rest)) = 0;
        is_unreadable = access(path, R_OK);
    }
    errno = callers_errno;
    return is_unreadable;
}

/* Returns whether there were any. */
static bool remove_unreadable(char *list)
{
    bool has_removed = false;
    for (char *entry = list; *entry;) {
        size_t length = entry_length(entry);
        char *next = entry + length + (entry[length] != 0);
        if (!is_ours_and_unreadable(entry, length)) {
            entry = next;
            continue;
        }
        has_removed = true;
        entry -= !*next && entry > list; /* the last one takes the separator before it */
        memmove(entry, next, strlen(next) + 1);
    }
    return has_removed;
}

static size_t setting_bytes(char *const *variables)
{
    return sizeof PRELOAD + strlen(value_of(variables, WIRE_PRELOAD_VARIABLE "=")) + strlen(":") +
           strlen(value_of(variables, PRELOAD));
}

/* Returns whether the program goes without our libraries. */
static bool write_setting(char *const *variables, char *setting)
{
    const char *needed = value_of(variables, WIRE_PRELOAD_VARIABLE "="),
               *given = value_of(variables, PRELOAD);
    char *list = stpcpy(setting, PRELOAD), *end = list;
    if (strncmp(given, needed, strlen(needed)) != 0)
        end = stpcpy(stpcpy(end, needed), *given ? ":" : "");
    stpcpy(end, given);
    return remove_unreadable(list);
}

/* A child of vfork() must not join, since its parent would be left with the child's pid. */
static void count_unhooked_programs(int change)
{
    int callers_errno = errno;
    struct wire_header *header = judder_session_kept_header();
    struct session *session =
        !header && judder_hooks_table() == &judder_own_table ? judder_process_session() : NULL;
    header = session ? &session->arena->header : header;
    if (header)
        header->unhooked_programs += change;
    errno = callers_errno;
}

bool environment_is_fit(char *const *variables)
{
    char setting[setting_bytes(variables)];
    write_setting(variables, setting);
    return !strcmp(setting + strlen(PRELOAD), value_of(variables, PRELOAD));
}

int with_fit_environment(char *const *variables, int (*start)(char *const *variables, const void *context),
                         const void *context)
{
    char setting[setting_bytes(variables)];
    bool is_unhooked = write_setting(variables, setting);
    size_t count = 0;
    while (variables && variables[count])
        count++;
    char *copy[count + 2], **next = copy;
    for (size_t i = 0; i < count; i++)
        if (strncmp(variables[i], PRELOAD, strlen(PRELOAD)) != 0)
            *next++ = variables[i];
    if (setting[strlen(PRELOAD)])
        *next++ = setting;
    *next = NULL;

    /* Counted first, since exec returns only if it fails. */
    if (is_unhooked)
        count_unhooked_programs(1);
    int rc = start(copy, context);
    if (is_unhooked && rc)
        count_unhooked_programs(-1);
    return rc;
}

void drop_unreadable_preloads(void)
{
    const char *given = value_of(environ, PRELOAD);
    char list[strlen(given) + 1];
    stpcpy(list, given);
    if (!remove_unreadable(list))
        return;
    int callers_errno = errno;
    /* Even if it is empty: unsetenv() would move the other variables under a thread that reads them. */
    setenv("LD_PRELOAD", list, true);
    count_unhooked_programs(1);
    errno = callers_errno;
}
