/* Tells the parts of a stripped runtime apart, by the strings that its functions use and by who calls whom.
 */
#ifndef JUDDER_RECORD_SCRIPTS_CIL_RUNTIME_CODE_H
#define JUDDER_RECORD_SCRIPTS_CIL_RUNTIME_CODE_H

#include "record/scripts/module_contents.h"

/* Addresses are as linked. */
struct runtime_code {
    span_array own;       /* empty if the whole module is the runtime */
    span_array collector; /* functions that a collection runs under */
    span_array pauses;    /* functions in which a thread waits for one */
};

void runtime_code_free(struct runtime_code *code);

/* These add functions to a sorted set, and each reads all of the code. A tail call counts as a call. */
void functions_using_text(const struct module_contents *contents, const char *text, span_array *functions);
void functions_calling(const struct module_contents *contents, const span_array *callees,
                       span_array *functions);
void functions_calling_import(const struct module_contents *contents, const char *name,
                              span_array *functions);

/* Adds those callers of the import that one of `outer` calls, directly or through one other function. */
void functions_between(const struct module_contents *contents, const span_array *outer, const char *import,
                       span_array *functions);

#endif
