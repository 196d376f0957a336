#include "target/jvm_agent/methods.h"

#include "target/jvm_agent/outbox.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    BUCKET_BITS = 16
};

struct method {
    jmethodID id;
    struct method *next; /* in its bucket */
    char *name;
    uint32_t file;
    jint line_count;
    struct line {
        jint start, number;
        uint32_t place; /* 0 until it is needed */
    } lines[];
};

static struct method *methods[1 << BUCKET_BITS];
static _Atomic jmethodID known[1 << BUCKET_BITS];

static const char *primitive_name(char letter)
{
    static const char *const names[] = {['B'] = "byte", ['C'] = "char", ['D'] = "double", ['F'] = "float",
                                        ['I'] = "int",  ['J'] = "long", ['S'] = "short",  ['Z'] = "boolean"};
    return letter >= 'B' && letter <= 'Z' && names[(int)letter] ? names[(int)letter] : "void";
}

char *to_standard_utf8(char *text)
{
    unsigned char *to = (unsigned char *)text;
    for (const unsigned char *from = to; (*to = *from); to++, from++) {
        if (from[0] != 0xed || from[1] >> 4 != 0xa || !from[2] || from[3] != 0xed || from[4] >> 4 != 0xb ||
            !from[5])
            continue;
        unsigned point = 0x10000 + ((from[1] & 0xfU) << 16 | (from[2] & 0x3fU) << 10 | (from[4] & 0xfU) << 6 |
                                    (from[5] & 0x3fU));
        *to = (unsigned char)(0xf0 | point >> 18);
        for (int shift = 12; shift >= 0; shift -= 6)
            *++to = 0x80 | (point >> shift & 0x3f);
        from += 5;
    }
    return text;
}

struct java_name class_name(jclass class)
{
    struct java_name name = {""};
    char *signature;
    if (!class || JVMTI(GetClassSignature, class, &signature, NULL))
        return name;
    size_t dimensions = strspn(to_standard_utf8(signature), "[");
    const char *start =
        signature[dimensions] == 'L' ? signature + dimensions + 1 : primitive_name(signature[dimensions]);
    /* The number of a lambda and the address of a hidden class differ between runs, which would spoil diffs.
     */
    const char *lambda = strstr(start, "$$Lambda");
    size_t length = lambda ? (size_t)(lambda - start) + strlen("$$Lambda") : strcspn(start, ".;"), at = 0;
    for (; at < length && at + 1 < sizeof name.text; at++)
        name.text[at] = start[at] == '/' ? '.' : start[at];
    for (; dimensions-- && at + 2 < sizeof name.text; at += 2)
        strcpy(name.text + at, "[]"); /* NOLINT(clang-analyzer-security.*) */
    agent_free(signature);
    return name;
}

void methods_prepare(jclass class)
{
    jint count;
    jmethodID *ids;
    if (agent_wants(JAVA_WANTS_SAMPLES) && !JVMTI(GetClassMethods, class, &count, &ids))
        agent_free(ids);
}

static size_t bucket_of(jmethodID id)
{
    return (uintptr_t)id * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS);
}

bool methods_are_known(const jvmtiFrameInfo *frames, jint depth)
{
    while (depth && atomic_load_explicit(&known[bucket_of(frames[depth - 1].method)], memory_order_relaxed) ==
                        frames[depth - 1].method)
        depth--;
    return !depth;
}

/* A class file names its source without the folders, which follow the package. */
static uint32_t file_of(jclass class, struct java_name path)
{
    char *file;
    if (JVMTI(GetSourceFileName, class, &file))
        return 0;
    char *end = path.text;
    for (char *dot; (dot = strchr(end, '.')); end = dot + 1)
        *dot = '/';
    snprintf(end, sizeof path.text - (size_t)(end - path.text), "%s", to_standard_utf8(file));
    agent_free(file);
    return outbox_name(path.text);
}

static struct method *describe(jclass class, jmethodID id, const char *own_name)
{
    jint count = 0;
    jvmtiLineNumberEntry *table = NULL;
    if (JVMTI(GetLineNumberTable, id, &count, &table))
        count = 0;
    struct java_name owner = class_name(class);
    struct method *method = calloc(1, sizeof *method + ((size_t)count + 1) * sizeof *method->lines);
    if (method && asprintf(&method->name, "%s.%s", owner.text, own_name) >= 0) {
        method->id = id;
        method->file = file_of(class, owner);
        method->line_count = count;
        for (jint i = 0; i < count; i++)
            method->lines[i] = (struct line){(jint)table[i].start_location, table[i].line_number, 0};
        method->next = methods[bucket_of(id)];
        methods[bucket_of(id)] = method;
    } else {
        free(method);
        method = NULL;
    }
    agent_free(table);
    return method;
}

/* HotSpot refuses the id of an unloaded method. The reference to the class keeps it from becoming one. */
static struct method *method_of(JNIEnv *jni, jmethodID id)
{
    struct method *method = methods[bucket_of(id)];
    while (method && method->id != id)
        method = method->next;
    jclass class;
    char *name;
    if (!method && id && !JVMTI(GetMethodDeclaringClass, id, &class)) {
        if (!JVMTI(GetMethodName, id, &name, NULL, NULL)) {
            method = describe(class, id, to_standard_utf8(name));
            agent_free(name);
        }
        JNI(DeleteLocalRef, class);
    }
    atomic_store_explicit(&known[bucket_of(id)], id, memory_order_relaxed);
    return method;
}

uint32_t methods_place(JNIEnv *jni, jvmtiFrameInfo frame)
{
    struct method *method = method_of(jni, frame.method);
    if (!method)
        return outbox_name("[unknown method]");
    /* The table is in no order. A method's entry has a negative location, and takes the first line. */
    struct line *best = method->lines;
    for (struct line *line = best; line < method->lines + method->line_count; line++)
        if (line->start <= frame.location && (line->start > best->start || best->start > frame.location))
            best = line;
    if (!best->place)
        best->place = outbox_place(method->name, method->file, (uint32_t)best->number);
    return best->place;
}

void methods_forget(void)
{
    for (size_t bucket = 0; bucket < 1 << BUCKET_BITS; bucket++) {
        for (struct method *method; (method = methods[bucket]);) {
            methods[bucket] = method->next;
            known[bucket] = NULL;
            free(method->name);
            free(method);
        }
    }
}
