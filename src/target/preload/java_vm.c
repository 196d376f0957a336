#include "target/preload/java_vm.h"

#include "target/preload/loader.h"
#include "target/preload/services.h"
#include "target/probe/process.h"
#include "wire/java.h"

#include <stdlib.h>
#include <string.h>

/* JavaVMOption and JavaVMInitArgs of the JNI specification, so that the hooks need no JDK. */
struct vm_option {
    const char *text;
    void *extra;
};

struct vm_arguments {
    int32_t version, count;
    struct vm_option *options;
    uint8_t ignores_unknown;
};

typedef int32_t create_function(void **vm, void **jni, struct vm_arguments *arguments);

enum {
    FIRST_JNI_WITH_OPTIONS = 0x10002
};

static create_function *_Atomic looked_up;

static int32_t create_through(create_function *create, void **vm, void **jni, struct vm_arguments *arguments)
{
    struct session *session = judder_hooks_table() == &judder_own_table ? judder_process_session() : NULL;
    const char *agent = secure_getenv(JAVA_AGENT_VARIABLE);
    if (session)
        session->arena->header.java_sign = WIRE_JAVA_SIGN;
    if (!session || !agent || !*agent || !arguments || arguments->version < FIRST_JNI_WITH_OPTIONS)
        return create(vm, jni, arguments);
    /* Last, so that a debugger's agent has the first claim to breakpoints. */
    struct vm_arguments longer = *arguments;
    longer.options = calloc((size_t)++longer.count, sizeof *longer.options);
    if (!longer.options)
        return create(vm, jni, arguments);
    for (int32_t i = 0; i < longer.count; i++)
        longer.options[i] = i < arguments->count ? arguments->options[i] : (struct vm_option){agent, NULL};
    int32_t rc = create(vm, jni, &longer);
    free(longer.options);
    return rc;
}

static int32_t create_looked_up(void **vm, void **jni, struct vm_arguments *arguments)
{
    return create_through(looked_up, vm, jni, arguments);
}

void *java_vm_wrapper(void *create)
{
    looked_up = (create_function *)create;
    return (void *)create_looked_up;
}

/* For a program that is linked to HotSpot. Without a default version, dlsym() does not see it. */
EXPORTED int32_t alias_create_java_vm(void **vm, void **jni, struct vm_arguments *arguments)
{
    void *create = loader_find_next(CREATE_JAVA_VM, NULL);
    if (!create)
        create = loader_find_from(module_at(__builtin_return_address(0)), CREATE_JAVA_VM, NULL);
    return create ? create_through((create_function *)create, vm, jni, arguments) : -1;
}
__asm__(".symver alias_create_java_vm, " CREATE_JAVA_VM "@SUNWprivate_1.1");
