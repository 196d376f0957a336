/* A wrapper that sets LD_PRELOAD, as for another allocator, would silently switch off what the user asked to
 * record. So our libraries are put back in front. These may run after vfork(), and use only the stack. */
#include "hooks/services.h"
#include "wire/arena.h"

#include <string.h>
#include <unistd.h>

#define PRELOAD "LD_PRELOAD="

struct repair {
    const char *ours, *theirs;
    size_t variable_count, setting_bytes; /* 1 each where nothing needs repair */
};

static const char *value_of(char *const *variables, const char *start)
{
    for (; variables && *variables; variables++)
        if (!strncmp(*variables, start, strlen(start)))
            return *variables + strlen(start);
    return "";
}

static struct repair plan_repair(char *const *variables)
{
    struct repair repair = {value_of(variables, WIRE_PRELOAD_VARIABLE "="), value_of(variables, PRELOAD), 1,
                            1};
    if (!strncmp(repair.theirs, repair.ours, strlen(repair.ours)))
        return repair;
    repair.setting_bytes = sizeof PRELOAD + strlen(repair.ours) + 1 + strlen(repair.theirs);
    for (repair.variable_count = 2; *variables; variables++)
        repair.variable_count++;
    return repair;
}

static char *const *repaired(const struct repair *repair, char *const *variables, char **copy, char *setting)
{
    if (repair->setting_bytes == 1)
        return variables;
    char **next = copy;
    stpcpy(stpcpy(stpcpy(stpcpy(*next++ = setting, PRELOAD), repair->ours), ":"), repair->theirs);
    for (; *variables; variables++)
        if (strncmp(*variables, PRELOAD, strlen(PRELOAD)) != 0)
            *next++ = *variables;
    *next = NULL;
    return copy;
}

#define PASS_ON(function, variables, ...)                             \
    struct repair repair = plan_repair(variables);                    \
    char *copy[repair.variable_count], setting[repair.setting_bytes]; \
    return NEXT(function)(__VA_ARGS__, repaired(&repair, variables, copy, setting))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved ones */
EXPORTED int execve(const char *path, char *const *arguments, char *const *variables)
{
    PASS_ON(execve, variables, path, arguments);
}

EXPORTED int execvpe(const char *file, char *const *arguments, char *const *variables)
{
    PASS_ON(execvpe, variables, file, arguments);
}

EXPORTED int execv(const char *path, char *const *arguments)
{
    PASS_ON(execve, environ, path, arguments);
}

EXPORTED int execvp(const char *file, char *const *arguments)
{
    PASS_ON(execvpe, environ, file, arguments);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
