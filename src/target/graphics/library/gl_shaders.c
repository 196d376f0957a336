#include "target/graphics/library/gl_shaders.h"

#include "target/graphics/library/gl_contexts.h"
#include "target/graphics/library/named_objects.h"

enum {
    GL_SHADER = 0x82E1,
    GL_PROGRAM = 0x82E2,
};

static _Atomic uint32_t link_count;

static uintptr_t group(void)
{
    return gl_current ? gl_current->group : 0;
}

/* Some drivers number their fences as they do their shaders. */
static uintptr_t owner_of_fences(void)
{
    return -group();
}

void gl_shader_created(uint32_t shader)
{
    named_objects_forget(group(), shader);
}

static void set_contents(uint32_t shader, struct hash_text hash)
{
    named_object_set_contents(named_objects_lock(group(), shader, WIRE_SHADER), hash.text);
    named_objects_unlock();
}

void gl_shader_has_source(uint32_t shader, int count, const char *const *texts, const int *lengths)
{
    set_contents(shader, hash_of_texts(texts, lengths, count));
}

void gl_shaders_have_binary(int count, const uint32_t *shaders, const void *binary, int bytes)
{
    for (int i = 0; shaders && bytes > 0 && i < count; i++)
        set_contents(shaders[i], hash_of_bytes(binary, (size_t)bytes));
}

void gl_shader_attached(uint32_t program, uint32_t shader, bool is_attached)
{
    struct named_object *object = named_objects_lock(group(), program, WIRE_SHADER);
    for (int i = 0; object && i < MAX_PARTS; i++) {
        if (object->parts[i] == shader || (is_attached && !object->parts[i])) {
            object->parts[i] = is_attached ? shader : 0;
            break;
        }
    }
    named_objects_unlock();
}

void gl_object_labelled(uint32_t type, uint32_t object, const char *label, int length)
{
    if (type == GL_SHADER || type == GL_PROGRAM)
        named_objects_label(group(), object, WIRE_SHADER, label, length);
}

void gl_fence_labelled(const void *fence, const char *label, int length)
{
    named_objects_label(owner_of_fences(), (uintptr_t)fence, WIRE_FENCE, label, length);
}

void gl_fence_deleted(const void *fence)
{
    named_objects_forget(owner_of_fences(), (uintptr_t)fence);
}

void gl_fence_awaited(struct timed_call call, const void *fence)
{
    timed_call_end_on_fence(call, owner_of_fences(), (uintptr_t)fence);
}

void gl_program_used(uint32_t program)
{
    struct gl_context *context = gl_current;
    if (!context)
        return;
    context->program = program;
    context->may_be_first_draw =
        context->drawn[program % REMEMBERED_PROGRAMS] != program || context->link_count != link_count;
}

static void report(struct timed_call call, uint32_t shader, bool is_first_draw)
{
    struct wire_graphics_call facts = {.object = shader ? WIRE_SHADER : WIRE_NO_OBJECT,
                                       .is_first_draw = is_first_draw};
    named_objects_describe(group(), shader, &facts);
    timed_call_report(call, &facts);
}

void gl_shader_compiled(struct timed_call call, uint32_t shader)
{
    report(call, shader, false);
}

void gl_shader_awaited(struct timed_call call, uint32_t shader)
{
    if (timed_call_is_slow(call))
        report(call, shader, false);
}

/* Without `contents`, it is made of the shaders that are attached. */
static void end_link(struct timed_call call, uint32_t program, const char *contents)
{
    struct named_object *object = named_objects_lock(group(), program, WIRE_SHADER);
    char parts[WIRE_OBJECT_NAME_BYTES] = "";
    for (int i = 0; object && i < MAX_PARTS; i++)
        add_part_name(parts, named_object_name(named_objects_find(group(), object->parts[i])));
    named_object_set_contents(object, contents ?: parts);
    if (object) {
        object->is_undrawn = true;
        link_count++;
        gl_current->may_be_first_draw = true;
    }
    named_objects_unlock();
    report(call, program, false);
}

void gl_program_linked(struct timed_call call, uint32_t program)
{
    end_link(call, program, NULL);
}

void gl_program_loaded(struct timed_call call, uint32_t program, const void *binary, int bytes)
{
    end_link(call, program, hash_of_bytes(binary, bytes > 0 ? (size_t)bytes : 0).text);
}

void gl_program_made(struct timed_call call, uint32_t program, int count, const char *const *texts)
{
    gl_shader_created(program);
    end_link(call, program, hash_of_texts(texts, NULL, count).text);
}

bool gl_take_first_draw(void)
{
    struct gl_context *context = gl_current;
    struct named_object *object = named_objects_lock(context->group, context->program, WIRE_NO_OBJECT);
    bool is_first = object && object->is_undrawn;
    if (is_first)
        object->is_undrawn = false;
    for (int i = 0; context->link_count != link_count && i < REMEMBERED_PROGRAMS; i++)
        context->drawn[i] = 0;
    context->link_count = link_count;
    named_objects_unlock();
    context->drawn[context->program % REMEMBERED_PROGRAMS] = context->program;
    context->may_be_first_draw = false;
    return is_first;
}

void gl_report_draw(struct timed_call call, bool is_first)
{
    report(call, gl_current ? gl_current->program : 0, is_first);
}
