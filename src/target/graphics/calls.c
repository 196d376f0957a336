#include "hooks/calls.h"

#include "hooks/exports.h"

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
