#include "target/graphics/library/named_objects.h"

#include "target/graphics/library/timed_calls.h"

#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    MAX_OBJECTS = 1 << 17 /* OpenGL's stay, since a deleted program may still be drawn with */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree;
static uint32_t object_count, last_serial;
static int lockers_errno;

static int compare_objects(const void *first, const void *second)
{
    const struct named_object *a = first, *b = second;
    return a->owner != b->owner ? (a->owner > b->owner) - (a->owner < b->owner)
                                : (a->handle > b->handle) - (a->handle < b->handle);
}

static struct named_object *find(uintptr_t owner, uint64_t handle)
{
    struct named_object **found =
        tfind(&(struct named_object){.owner = owner, .handle = handle}, &tree, compare_objects);
    return found ? *found : NULL;
}

static struct named_object *add(uintptr_t owner, uint64_t handle, enum wire_graphics_object kind)
{
    struct named_object *object = object_count < MAX_OBJECTS ? malloc(sizeof *object) : NULL;
    if (!object)
        return NULL;
    *object = (struct named_object){owner, handle, kind, .serial = ++last_serial};
    if (!tsearch(object, &tree, compare_objects)) {
        free(object);
        return NULL;
    }
    object_count++;
    return object;
}

struct named_object *named_objects_lock(uintptr_t owner, uint64_t handle, enum wire_graphics_object kind)
{
    pthread_mutex_lock(&lock);
    lockers_errno = errno;
    return !owner || !handle ? NULL : find(owner, handle) ?: kind ? add(owner, handle, kind) : NULL;
}

void named_objects_unlock(void)
{
    errno = lockers_errno;
    pthread_mutex_unlock(&lock);
}

const struct named_object *named_objects_find(uintptr_t owner, uint64_t handle)
{
    return find(owner, handle);
}

const char *named_object_name(const struct named_object *object)
{
    return !object ? "" : *object->label ? object->label : object->contents;
}

void named_object_set_contents(struct named_object *object, const char *contents)
{
    if (!object)
        return;
    if (*object->contents && strcmp(object->contents, contents) != 0)
        object->serial = ++last_serial;
    snprintf(object->contents, sizeof object->contents, "%s", contents);
}

void named_objects_forget(uintptr_t owner, uint64_t handle)
{
    struct named_object *object = named_objects_lock(owner, handle, WIRE_NO_OBJECT);
    if (object) {
        tdelete(object, &tree, compare_objects);
        free(object);
        object_count--;
    }
    named_objects_unlock();
}

static void describe(const struct named_object *object, struct wire_graphics_call *facts)
{
    facts->serial = object->serial;
    memcpy(facts->object_name, named_object_name(object), sizeof facts->object_name);
}

void named_objects_label(uintptr_t owner, uint64_t handle, enum wire_graphics_object kind, const char *label,
                         int length)
{
    char text[WIRE_OBJECT_NAME_BYTES] = "";
    snprintf(text, sizeof text, "%.*s", length, label ?: "");
    struct wire_graphics_call facts = {.object = kind};
    struct named_object *object = named_objects_lock(owner, handle, kind);
    if (object) {
        memcpy(object->label, text, sizeof object->label);
        describe(object, &facts);
    }
    named_objects_unlock();
    if (object && kind != WIRE_FENCE)
        timed_call_report((struct timed_call){0}, &facts);
}

void named_objects_describe(uintptr_t owner, uint64_t handle, struct wire_graphics_call *facts)
{
    const struct named_object *object = named_objects_lock(owner, handle, WIRE_NO_OBJECT);
    if (object)
        describe(object, facts);
    named_objects_unlock();
}

static struct hash_text spell_hash(uint64_t hash)
{
    struct hash_text spelled;
    snprintf(spelled.text, sizeof spelled.text, "%08x", (unsigned)(hash >> 32));
    return spelled;
}

struct hash_text hash_of_texts(const char *const *texts, const int *lengths, int count)
{
    XXH64_state_t state;
    XXH64_reset(&state, 0);
    for (int i = 0; texts && i < count && texts[i]; i++)
        XXH64_update(&state, texts[i], lengths && lengths[i] >= 0 ? (size_t)lengths[i] : strlen(texts[i]));
    return spell_hash(XXH64_digest(&state));
}

struct hash_text hash_of_bytes(const void *bytes, size_t count)
{
    return spell_hash(XXH64(bytes, bytes ? count : 0, 0));
}

void add_part_name(char list[WIRE_OBJECT_NAME_BYTES], const char *name)
{
    size_t length = strlen(list), added = strlen(name);
    if (!added || length + !!length + added >= WIRE_OBJECT_NAME_BYTES)
        return;
    if (length)
        list[length++] = '+';
    memcpy(list + length, name, added + 1);
}
