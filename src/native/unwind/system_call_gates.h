/* From 2.41 on, glibc makes every system call that can be cancelled through the same few internal functions,
 * the gates. They say nothing of what a thread does and are nameless in a stripped libc, so they count as
 * part of the wrapper that called them. */
#ifndef JUDDER_NATIVE_UNWIND_SYSTEM_CALL_GATES_H
#define JUDDER_NATIVE_UNWIND_SYSTEM_CALL_GATES_H

#include "native/modules/spans.h"
#include "native/unwind/unwind_rules.h"

/* Sorted. It is empty for any module but a glibc that has gates, or a static program with one inside. */
span_array system_call_gates_find(struct unwind_rules *rules, const struct module *module);

#endif
