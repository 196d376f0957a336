#include "target/jvm_agent/breakpoints.h"

#include "target/jvm_agent/methods.h"
#include "target/jvm_agent/outbox.h"
#include "target/jvm_agent/queue.h"
#include "target/jvm_agent/threads.h"

#include <classfile_constants.h>
#include <string.h>

enum {
    MAX_BREAKPOINTS = 1024
};

static struct breakpoint {
    _Atomic jmethodID method; /* stored last */
    jlocation location;
    bool starts_with_loop, is_of_companion;
} breakpoints[MAX_BREAKPOINTS];
static _Atomic size_t count;
static jvmtiEnv *call_starts; /* its storage for each virtual thread; the agent's usual one is for locks */
static bool is_claimed;
static _Atomic bool is_searching;

/* "pkg.Class.method(I)V" in parts. The descriptor may be cut short, or be empty. */
static struct java_name wanted_class, wanted_method, wanted_descriptor;

void breakpoints_claim(void)
{
    is_claimed = !(*agent.vm)->GetEnv(agent.vm, (void **)&call_starts, JVMTI_VERSION_1_2) &&
                 !JVMTI(AddCapabilities,
                        &(jvmtiCapabilities){.can_generate_breakpoint_events = 1, .can_get_bytecodes = 1});
}

void breakpoints_start(void)
{
    const char *whole = agent.settings.method, *descriptor = strchrnul(whole, '('),
               *dot = memrchr(whole, '.', (size_t)(descriptor - whole));
    if (!dot)
        return;
    if (!is_claimed) {
        outbox_send((struct java_record){JAVA_METHOD_FOUND, .detail = JAVA_BREAKPOINTS_TAKEN});
        return;
    }
    memcpy(wanted_class.text, whole, (size_t)(dot - whole));
    memcpy(wanted_method.text, dot + 1, (size_t)(descriptor - dot - 1));
    memcpy(wanted_descriptor.text, descriptor, strlen(descriptor));
    agent_set_event(JVMTI_EVENT_BREAKPOINT, true);
    is_searching = true;
}

void breakpoints_stop(void)
{
    if (!atomic_exchange(&is_searching, false))
        return;
    agent_set_event(JVMTI_EVENT_BREAKPOINT, false);
    for (size_t i = 0; i < count && i < MAX_BREAKPOINTS; i++)
        JVMTI(ClearBreakpoint, breakpoints[i].method, breakpoints[i].location);
}

static void add(jmethodID method, jlocation location, bool starts_with_loop, bool is_of_companion)
{
    size_t at = count++;
    if (at >= MAX_BREAKPOINTS)
        return;
    breakpoints[at].location = location;
    breakpoints[at].starts_with_loop = starts_with_loop;
    breakpoints[at].is_of_companion = is_of_companion;
    breakpoints[at].method = method;
    JVMTI(SetBreakpoint, method, location);
}

static jint signed_operand(const unsigned char *code, int bytes)
{
    jint value = (signed char)*code; /* NOLINT(bugprone-signed-char-misuse,cert-str34-c): its sign is meant */
    while (--bytes)
        value = value * 256 + *++code;
    return value;
}

/* The JVM has verified the code. */
static jint next_instruction(const unsigned char *code, jint at)
{
    static const unsigned char lengths[JVM_OPC_MAX + 1] = JVM_OPCODE_LENGTH_INITIALIZER;
    jint table = at / 4 * 4 + 4;
    switch (code[at]) {
    case JVM_OPC_tableswitch:
        return table + 16 + 4 * (signed_operand(code + table + 8, 4) - signed_operand(code + table + 4, 4));
    case JVM_OPC_lookupswitch:
        return table + 8 + 8 * signed_operand(code + table + 4, 4);
    case JVM_OPC_wide:
        return at + (code[at + 1] == JVM_OPC_iinc ? 6 : 4);
    default:
        return at + (code[at] <= JVM_OPC_MAX && lengths[code[at]] ? lengths[code[at]] : 1);
    }
}

static bool jumps_to_start(const unsigned char *code, jint at)
{
    bool is_near = (code[at] >= JVM_OPC_ifeq && code[at] <= JVM_OPC_goto) || code[at] == JVM_OPC_ifnull ||
                   code[at] == JVM_OPC_ifnonnull;
    return (is_near || code[at] == JVM_OPC_goto_w) && signed_operand(code + at + 1, is_near ? 2 : 4) == -at;
}

static bool is_way_out(unsigned char operation)
{
    return (operation >= JVM_OPC_ireturn && operation <= JVM_OPC_return) || operation == JVM_OPC_athrow;
}

/* Where a method starts with a loop, each turn passes its first instruction. Its returns tell the calls
 * apart. */
static void watch(jmethodID method, bool is_of_companion)
{
    jint length;
    unsigned char *code;
    jvmtiError error = JVMTI(GetBytecodes, method, &length, &code);
    if (error == JVMTI_ERROR_NATIVE_METHOD)
        queue_put(&(struct event){.record = {JAVA_METHOD_FOUND, .detail = JAVA_METHOD_IS_NATIVE}});
    if (error)
        return;
    bool starts_with_loop = false;
    for (jint at = 0; at < length; at = next_instruction(code, at))
        starts_with_loop |= jumps_to_start(code, at);
    for (jint at = 0; at < length; at = next_instruction(code, at))
        if (!at || ((starts_with_loop || agent_wants(JAVA_WANTS_CALLS)) && is_way_out(code[at])))
            add(method, at, starts_with_loop, is_of_companion);
    agent_free(code);
    if (length)
        queue_put(&(struct event){.record = {JAVA_METHOD_FOUND, .detail = JAVA_METHOD_IS_WATCHED}});
}

/* The package, or its first parts, may be left out, and a nested class may follow a dot. */
static bool is_wanted_class(const char *name, size_t length)
{
    size_t wanted = strlen(wanted_class.text);
    if (length < wanted || (length > wanted && !strchr(".$", name[length - wanted - 1])))
        return false;
    name += length - wanted;
    while (wanted && (name[wanted - 1] == wanted_class.text[wanted - 1] ||
                      (name[wanted - 1] == '$' && wanted_class.text[wanted - 1] == '.')))
        wanted--;
    return !wanted;
}

/* The methods of Scala's `object S` are in the class S$, and those of Kotlin's companion in S$Companion. */
static bool is_wanted_companion(const char *name)
{
    const char *last = strrchr(name, '$');
    return last && (!last[1] || !strcmp(last, "$Companion")) && is_wanted_class(name, (size_t)(last - name));
}

/* Kotlin adds `$module` to the name of an internal function. Its lambdas and helpers are private or
 * synthetic. */
static bool is_wanted_name(const char *name, jint modifiers)
{
    size_t length = strlen(wanted_method.text);
    return !strncmp(name, wanted_method.text, length) &&
           (!name[length] || (name[length] == '$' && name[length + 1] && !strchr(name + length + 1, '$') &&
                              (modifiers & (JVM_ACC_PUBLIC | JVM_ACC_SYNTHETIC)) == JVM_ACC_PUBLIC));
}

/* A bridge only calls the method that it has its name from. */
static bool is_wanted_method(jmethodID method)
{
    char *name, *descriptor;
    jint modifiers;
    if (JVMTI(GetMethodModifiers, method, &modifiers) || modifiers & (JVM_ACC_BRIDGE | JVM_ACC_ABSTRACT) ||
        JVMTI(GetMethodName, method, &name, &descriptor, NULL))
        return false;
    bool is_wanted = is_wanted_name(to_standard_utf8(name), modifiers) &&
                     !strncmp(descriptor, wanted_descriptor.text, strlen(wanted_descriptor.text));
    agent_free(name);
    agent_free(descriptor);
    return is_wanted;
}

void breakpoints_search(jclass class)
{
    jint method_count;
    jmethodID *methods;
    if (!is_searching)
        return;
    struct java_name name = class_name(class);
    bool is_companion = is_wanted_companion(name.text);
    if (!(is_companion || is_wanted_class(name.text, strlen(name.text))) ||
        JVMTI(GetClassMethods, class, &method_count, &methods))
        return;
    for (jint i = 0; i < method_count; i++)
        if (is_wanted_method(methods[i]))
            watch(methods[i], is_companion);
    agent_free(methods);
}

static const struct breakpoint *breakpoint_in(jmethodID method)
{
    for (size_t i = 0; i < count && i < MAX_BREAKPOINTS; i++)
        if (breakpoints[i].method == method)
            return &breakpoints[i];
    return NULL;
}

bool breakpoints_are_in(jmethodID method)
{
    return breakpoint_in(method);
}

/* The class itself may have a method of that name, which only passes the call on to its companion. */
static bool is_forwarded(const struct breakpoint *hit)
{
    jmethodID caller;
    jlocation location;
    const struct breakpoint *outer =
        hit->is_of_companion && !JVMTI(GetFrameLocation, NULL, 1, &caller, &location) ? breakpoint_in(caller)
                                                                                      : NULL;
    return outer && !outer->is_of_companion;
}

/* Returns when the thread's open call began, or 0. A virtual thread takes that along to its next carrier. */
static int64_t call_start(const struct java_thread *own, bool is_virtual)
{
    void *start = NULL;
    if (is_virtual)
        (*call_starts)->GetThreadLocalStorage(call_starts, NULL, &start);
    return is_virtual ? (int64_t)(uintptr_t)start : own->call_start_ns;
}

static void set_call_start(struct java_thread *own, bool is_virtual, int64_t start_ns)
{
    if (is_virtual)
        (*call_starts)->SetThreadLocalStorage(call_starts, NULL, (void *)(uintptr_t)start_ns);
    else
        own->call_start_ns = start_ns;
}

static void take_hit(struct java_thread *own, bool is_virtual, const struct breakpoint *hit,
                     jlocation location)
{
    int64_t now_ns = agent_now_ns(), start_ns = call_start(own, is_virtual);
    bool is_entry = !location && !(start_ns && hit->starts_with_loop);
    if (is_entry || location)
        set_call_start(own, is_virtual, is_entry ? now_ns : 0);
    if (is_entry && !agent_wants(JAVA_WANTS_CALLS))
        queue_put(&(struct event){.record = {JAVA_MARK, own->tid, .time_ns = now_ns}});
    else if (location && start_ns && agent_wants(JAVA_WANTS_CALLS))
        queue_put(&(struct event){.record = {JAVA_MARK, own->tid, start_ns, .amount = now_ns - start_ns}});
}

void JNICALL breakpoints_on_hit(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread, jmethodID method,
                                jlocation location)
{
    struct java_thread *own = threads_enter();
    if (!own)
        return;
    const struct breakpoint *hit = breakpoint_in(method);
    if (hit && !is_forwarded(hit))
        take_hit(own, !JNI(IsSameObject, thread, own->object), hit, location);
    threads_leave(own);
}
