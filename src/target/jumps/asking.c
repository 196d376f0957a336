#include "target/jumps/asking.h"

#include "target/jumps/conversation.h"
#include "target/jumps/kernel.h"
#include "target/jumps/reports.h"
#include "target/jumps/sites.h"

#include <fcntl.h>
#include <unistd.h>

static struct socket_locator locator;
static bool has_started, is_loader_starting, is_adding, may_have_shadow_stack;

/* What follows `start` in a text, or NULL. */
static const char *after(const char *text, const char *start)
{
    for (; *start; text++, start++)
        if (*text != *start)
            return NULL;
    return text;
}

static bool contains(const char *text, const char *part)
{
    for (; *text; text++)
        if (after(text, part))
            return true;
    return false;
}

static const char *value_of(char *const *variables, const char *start)
{
    for (; *variables; variables++)
        if (after(*variables, start))
            return after(*variables, start);
    return "";
}

static void ask(enum occasion occasion, bool is_code_fresh)
{
    struct watcher_request request = {
        .occasion = occasion, .is_code_fresh = is_code_fresh, .may_have_shadow_stack = may_have_shadow_stack};
    /* The watcher's next answer would rest on steps that were never taken. */
    if (!conversation_hold(&locator, &request, ""))
        locator.name = 0;
}

/* The auxiliary vector follows the first environment. */
static bool is_privileged(char *const *variables)
{
    while (*variables)
        variables++;
    while (!*variables) /* the loader may have taken some out */
        variables++;
    for (const ElfW(auxv_t) *entry = (const void *)variables; entry->a_type != AT_NULL; entry++)
        if (entry->a_type == AT_SECURE)
            return entry->a_un.a_val;
    return true;
}

static void start(char *const *variables, bool is_alone)
{
    has_started = true;
    const char *text = value_of(variables, WATCHER_VARIABLE "=");
    if (!*text || is_privileged(variables))
        return;
    locator = socket_locator_in(text);
    /* glibc turns it on only when told to, and later than this. */
    may_have_shadow_stack = contains(value_of(variables, "GLIBC_TUNABLES="), "SHSTK");
    ask(OCCASION_START, is_alone);
}

static void do_nothing(void)
{
}

/* The loader runs the resolver of an indirect function while it relocates, so before every constructor. */
__attribute__((used)) static void (*start_early(void))(void)
{
    extern long *first_stack __asm__("__libc_stack_end"); /* argc, the arguments, the environment */
    if (first_stack && !has_started) {
        is_loader_starting = true;
        start((char *const *)first_stack + 1 + *first_stack + 1, true);
    }
    return do_nothing;
}

void started_early(void) __attribute__((visibility("hidden"), ifunc("start_early")));

/* If the program has its own copy of __libc_stack_end, that was still empty. */
__attribute__((constructor)) static void start_late(int count, char **arguments)
{
    started_early();
    if (!has_started && arguments)
        start(arguments + count + 1, kernel_status(0, "\nThreads:\t") == 1);
    reports_prepare_thread();
}

void asking_about_libraries(void)
{
    if (sites_loader_state->r_state != RT_CONSISTENT) {
        is_adding = sites_loader_state->r_state == RT_ADD;
        is_loader_starting = false;
        return;
    }
    if (locator.name && !is_loader_starting)
        ask(OCCASION_LIBRARIES, is_adding);
    is_loader_starting = is_adding = false;
}

void asking_before_exec(const char *path, char *const *variables)
{
    /* A search of PATH tries many files, and a bad pointer must fail as it would. */
    if (!locator.name || !kernel_can_read((uintptr_t)path & -sizeof(uint64_t)))
        return;
    long fd = KERNEL(openat, AT_FDCWD, (long)path, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return;
    KERNEL(close, fd);
    struct watcher_request request = {.occasion = OCCASION_EXEC,
                                      .keeps_environment =
                                          kernel_can_read((uintptr_t)variables) &&
                                          *value_of(variables, WATCHER_VARIABLE "=") &&
                                          contains(value_of(variables, "LD_PRELOAD="), JUMPS_LIBRARY)};
    conversation_hold(&locator, &request, path);
}
