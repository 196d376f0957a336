/* Wraps C++'s operator new and operator delete. A C++ library's own call malloc() and free(), which report
 * for them. Those of jemalloc and its kin need not, so then the wrappers report. Exceptions pass through with
 * nothing to undo. */
#include "target/alloc/allocator.h"

#include <stdlib.h>
#include <string.h>

typedef void delete_function(void *block, size_t second, size_t third);

struct form {
    const char *name;
    void *next; /* NULL where the program started without a C++ library, and a plugin has brought one */
    bool is_the_allocators;
};

/* clang-format off */
#define NEW_FORMS(X) \
    X(_Znwm) X(_Znam) \
    X(_ZnwmRKSt9nothrow_t) X(_ZnamRKSt9nothrow_t) \
    X(_ZnwmSt11align_val_t) X(_ZnamSt11align_val_t) \
    X(_ZnwmSt11align_val_tRKSt9nothrow_t) X(_ZnamSt11align_val_tRKSt9nothrow_t)
#define DELETE_FORMS(X) \
    X(_ZdlPv) X(_ZdaPv) \
    X(_ZdlPvm) X(_ZdaPvm) \
    X(_ZdlPvRKSt9nothrow_t) X(_ZdaPvRKSt9nothrow_t) \
    X(_ZdlPvSt11align_val_t) X(_ZdaPvSt11align_val_t) \
    X(_ZdlPvmSt11align_val_t) X(_ZdaPvmSt11align_val_t) \
    X(_ZdlPvSt11align_val_tRKSt9nothrow_t) X(_ZdaPvSt11align_val_tRKSt9nothrow_t)
/* clang-format on */

#define POSITION(symbol) FORM##symbol,
#define FORM(symbol) {.name = #symbol},
enum {
    NEW_FORMS(POSITION) DELETE_FORMS(POSITION) FORM_COUNT
};
static struct form forms[FORM_COUNT] = {NEW_FORMS(FORM) DELETE_FORMS(FORM)};
static bool are_found;

/* It runs before main() at the latest, and so finds only libraries that stay. */
__attribute__((constructor)) static void find_forms(void)
{
    for (struct form *form = forms; !are_found && form < forms + FORM_COUNT; form++) {
        form->next = next_function_beside(form->name, form->name);
        form->is_the_allocators = form->next && form->next == next_function_beside("malloc", form->name);
    }
    are_found = true;
}

static inline struct form form_at(size_t position)
{
    const struct detour *detour = take_detour();
    if (detour)
        return (struct form){forms[position].name, detour->function, detour->is_the_allocators};
    if (!are_found)
        find_forms();
    return forms[position];
}

static void *allocate_by_ourselves(const char *name, size_t bytes, size_t second, size_t third)
{
    void *block = NULL;
    if (!strstr(name, "align"))
        block = malloc(bytes);
    else if (posix_memalign(&block, second < sizeof block ? sizeof block : second, bytes))
        block = NULL;
    /* Only a C++ library can call the handler and throw. */
    return block ? block : ((any_function *)next_function_beside(name, name))(bytes, second, third);
}

static inline void *allocate(struct form form, size_t bytes, size_t second, size_t third,
                             const struct caller *caller)
{
    if (!this_thread.caller_of_new.return_address && !this_thread.is_inside)
        this_thread.caller_of_new = *caller;
    void *block = form.next ? ((any_function *)form.next)(bytes, second, third)
                            : allocate_by_ourselves(form.name, bytes, second, third);
    if (this_thread.caller_of_new.return_address && form.is_the_allocators)
        report_allocation(block, bytes, caller);
    this_thread.caller_of_new.return_address = 0;
    return block;
}

static inline void release(struct form form, void *block, size_t second, size_t third)
{
    if (form.is_the_allocators && block != this_thread.deleted)
        report_free(this_thread.deleted = block);
    if (form.next)
        ((delete_function *)form.next)(block, second, third);
    else
        free(block);
    this_thread.deleted = NULL;
}

#define DEFINE_NEW(symbol)                                                     \
    EXPORTED void *symbol(size_t bytes, size_t second, size_t third)           \
    {                                                                          \
        return allocate(form_at(FORM##symbol), bytes, second, third, &CALLER); \
    }
#define DEFINE_DELETE(symbol)                                      \
    EXPORTED void symbol(void *block, size_t second, size_t third) \
    {                                                              \
        release(form_at(FORM##symbol), block, second, third);      \
    }
NEW_FORMS(DEFINE_NEW)
DELETE_FORMS(DEFINE_DELETE)
