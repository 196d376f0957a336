#include "target/graphics/calls.h"

#define CALL_NAME(name, kind, failure) #name,
static const char *const names[] = {EACH_CALL(CALL_NAME)};

const char *call_name(enum call call)
{
    return names[call];
}

enum call call_named(const char *name)
{
    enum call call = 0;
    while (call < CALL_COUNT && !is_same_name(name, names[call]))
        call++;
    return call;
}

bool offers_present_call(struct dynamic_section module)
{
    for (enum call call = 0; call < CALL_COUNT; call++)
        if (exported_function(module, names[call]))
            return true;
    return exported_function(module, "vkQueuePresentKHR");
}
