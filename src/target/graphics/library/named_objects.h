/* The shaders, pipelines and fences that have a label or a hash, by their handles. An owner is a Vulkan
 * device or a group of OpenGL contexts. All of these keep errno, and any thread may call them. */
#ifndef JUDDER_TARGET_GRAPHICS_LIBRARY_NAMED_OBJECTS_H
#define JUDDER_TARGET_GRAPHICS_LIBRARY_NAMED_OBJECTS_H

#include "wire/graphics.h"

#include <stdbool.h>
#include <stddef.h>

enum {
    MAX_PARTS = 8
};

struct named_object {
    uintptr_t owner;
    uint64_t handle;
    enum wire_graphics_object kind;
    uint32_t serial;
    char label[WIRE_OBJECT_NAME_BYTES];
    char contents[WIRE_OBJECT_NAME_BYTES]; /* a hash, or the names of its parts */
    uint32_t parts[MAX_PARTS];             /* the shaders of an OpenGL program */
    bool is_undrawn;
};

/* Takes the lock of all objects, also when it returns NULL. With a kind, it adds an object that is missing.
 */
struct named_object *named_objects_lock(uintptr_t owner, uint64_t handle, enum wire_graphics_object kind);
void named_objects_unlock(void);

/* These three need the lock. */
const struct named_object *named_objects_find(uintptr_t owner, uint64_t handle);
const char *named_object_name(const struct named_object *object);

/* Earlier calls keep its earlier name, since it is another object now. */
void named_object_set_contents(struct named_object *object, const char *contents);

void named_objects_forget(uintptr_t owner, uint64_t handle);

/* Renames it in the calls that were reported too. A length below 0 is that of a C string. */
void named_objects_label(uintptr_t owner, uint64_t handle, enum wire_graphics_object kind, const char *label,
                         int length);

/* Fills in its serial and its name, if it is known. */
void named_objects_describe(uintptr_t owner, uint64_t handle, struct wire_graphics_call *facts);

/* The first digits of the XXH64 of some texts in a row. Without lengths, or with one below 0, a text is a C
 * string. */
struct hash_text {
    char text[9];
};
struct hash_text hash_of_texts(const char *const *texts, const int *lengths, int count);
struct hash_text hash_of_bytes(const void *bytes, size_t count);

/* Appends to a list of the names of parts, as far as there is room. */
void add_part_name(char list[WIRE_OBJECT_NAME_BYTES], const char *name);

#endif
