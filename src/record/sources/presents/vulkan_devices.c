/* The loader's variables lead to its instances, each of those to its drivers, and each driver to its devices.
 * The layouts change with each release, so this follows every pointer and goes by what it finds there. */
#include "record/sources/presents/vulkan_devices.h"

#include "native/x86/x86_decode.h"
#include "os/remote_memory.h"

/* An instance has the first in its second word, and a device's table of functions starts with the other. */
#define INSTANCE_MAGIC UINT64_C(0x10aded010110aded)
#define DEVICE_MAGIC UINT64_C(0x10aded040410aded)

enum {
    EXPORT_BYTES = 128,
    STRUCTURE_WORDS = 2048, /* more than any of them has */
    MAX_STRUCTURES = 32,
    LOWEST_ADDRESS = 1 << 16,
};

struct chase {
    pid_t task;
    struct {
        uint64_t address;
        bool is_instance, is_device;
    } found[MAX_STRUCTURES];
    size_t count;
};

/* The export ends in `jmp *OFFSET(%REGISTER)`, or in such a call. */
static uint32_t find_table_offset(const struct module *module, uint64_t address)
{
    size_t available = 0;
    const uint8_t *code = module_bytes_at(module, address, &available);
    struct x86_instruction instruction;
    for (size_t at = 0; code && at < MIN(available, EXPORT_BYTES); at += instruction.length) {
        instruction = x86_decode(code + at, available - at, address + at);
        if (!instruction.length)
            break;
        uint32_t offset;
        const uint8_t *end = code + at + instruction.length;
        if ((instruction.action != X86_JUMP && instruction.action != X86_CALL) ||
            instruction.length < 2 + sizeof offset || end[-6] != 0xff || end[-5] >> 6 != 2)
            continue;
        memcpy(&offset, end - sizeof offset, sizeof offset);
        return offset;
    }
    return 0;
}

struct vulkan_loader vulkan_loader_examine(const struct module *module, uint64_t bias,
                                           uint64_t export_address)
{
    struct vulkan_loader loader = {.present_offset = find_table_offset(module, export_address)};
    array_each (segment, &module->segments) {
        if (!segment->writable)
            continue;
        loader.data_end = (bias + segment->address + segment->memory_bytes) & ~UINT64_C(7);
        loader.data_start =
            loader.data_end - (MIN(segment->memory_bytes, STRUCTURE_WORDS * 8) & ~UINT64_C(7));
    }
    return loader;
}

static void examine_pointer(struct chase *chase, uint64_t address)
{
    uint64_t head[2];
    if (address < LOWEST_ADDRESS || address >> 47 || address % sizeof address ||
        chase->count == MAX_STRUCTURES ||
        remote_memory_read(chase->task, address, head, sizeof head) != sizeof head)
        return;
    bool is_instance = head[1] == INSTANCE_MAGIC, is_device = head[0] == DEVICE_MAGIC, is_driver = false;
    for (size_t i = 0; i < chase->count; i++) {
        if (chase->found[i].address == address)
            return;
        is_driver |= chase->found[i].is_instance && chase->found[i].address == head[1];
    }
    if (!is_instance && !is_device && !is_driver)
        return;
    chase->found[chase->count].address = address;
    chase->found[chase->count].is_instance = is_instance;
    chase->found[chase->count++].is_device = is_device;
}

static void follow_pointers(struct chase *chase, uint64_t address, size_t bytes)
{
    uint64_t words[STRUCTURE_WORDS];
    size_t count = remote_memory_read(chase->task, address, words, MIN(bytes, sizeof words)) / sizeof *words;
    for (size_t i = 0; i < count; i++)
        examine_pointer(chase, words[i]);
}

void vulkan_loader_find_presents(const struct vulkan_loader *loader, pid_t task,
                                 void (*take)(void *context, uint64_t address), void *context)
{
    if (!loader->present_offset)
        return;
    struct chase chase = {.task = task};
    follow_pointers(&chase, loader->data_start, loader->data_end - loader->data_start);
    for (size_t i = 0; i < chase.count; i++) {
        uint64_t address = chase.found[i].address, function = 0;
        if (chase.found[i].is_device)
            remote_memory_read(task, address + loader->present_offset, &function, sizeof function);
        if (function)
            take(context, function);
        follow_pointers(&chase, address, SIZE_MAX);
    }
}
