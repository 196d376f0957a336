#include "target/jvm_agent/layout.h"

#include <dlfcn.h>
#include <string.h>

static uintptr_t exported_word(void *library, const char *name)
{
    const uintptr_t *word = dlsym(library, name);
    return word ? *word : 0;
}

uintptr_t layout_field(void *library, const char *type, const char *field)
{
    uintptr_t stride = exported_word(library, "gHotSpotVMStructEntryArrayStride"),
              type_at = exported_word(library, "gHotSpotVMStructEntryTypeNameOffset"),
              field_at = exported_word(library, "gHotSpotVMStructEntryFieldNameOffset"),
              offset_at = exported_word(library, "gHotSpotVMStructEntryOffsetOffset"),
              address_at = exported_word(library, "gHotSpotVMStructEntryAddressOffset");
    for (uintptr_t row = exported_word(library, "gHotSpotVMStructs"); row && FIELD(char *, row + type_at);
         row += stride)
        if (!strcmp(FIELD(char *, row + type_at), type) && !strcmp(FIELD(char *, row + field_at), field))
            return FIELD(uintptr_t, row + address_at) + FIELD(uintptr_t, row + offset_at);
    return NO_FIELD;
}

uintptr_t layout_field_of_either(void *library, const char *type, const char *older_type, const char *field)
{
    uintptr_t found = layout_field(library, type, field);
    return found != NO_FIELD ? found : layout_field(library, older_type, field);
}
