/* Where HotSpot keeps its fields, from the table that it exports for debuggers. */
#ifndef JUDDER_TARGET_JVM_AGENT_LAYOUT_H
#define JUDDER_TARGET_JVM_AGENT_LAYOUT_H

#include <stdint.h>

#define NO_FIELD UINTPTR_MAX

/* `library` is the handle of libjvm.so. Gives a field's offset, a static one's address, or NO_FIELD. */
uintptr_t layout_field(void *library, const char *type, const char *field);

/* For a field that has moved between versions. */
uintptr_t layout_field_of_either(void *library, const char *type, const char *older_type, const char *field);

#define FIELD(type, address) (*(type volatile *)(address))

#endif
