#include "record/sources/function_watch/watcher/stub.h"

#include "record/sources/function_watch/watcher/code.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CALL = 0xe8,
    JUMP = 0xe9,
    SHORT_JUMP = 0xeb,
    SHORT_CONDITIONAL = 0x70,
    ESCAPE = 0x0f,
    CONDITIONAL = 0x80,
    PUSH_BYTE = 0x6a,
    INDIRECT = 0xff,
    CALL_BY_RIP = 0x15,
    JUMP_BY_RIP = 0x25,
    PUSH_BY_RIP = 0x35,
    BREAKPOINT = 0xcc,

    /* After the code come the addresses that it reads. */
    MAX_CODE_BYTES = 96,
    ROUTINE_OFFSET = MAX_CODE_BYTES,
    RETURN_OFFSET = ROUTINE_OFFSET + 8,
    STUB_BYTES = RETURN_OFFSET + 8,
    LOWEST_PAGE = 0x10000,
    MAX_DISTANCE = 1 << 30,
};

struct assembly {
    uint64_t address;
    uint8_t code[STUB_BYTES];
    char letters[MAX_CODE_BYTES + 1];
    size_t length;
    char letter; /* for what is added now */
    bool is_out_of_reach;
};

/* The condition of a plain jcc, or -1. */
static int condition_of(const uint8_t *code)
{
    if ((code[0] & 0xf0) == SHORT_CONDITIONAL)
        return code[0] & 0xf;
    return code[0] == ESCAPE && (code[1] & 0xf0) == CONDITIONAL ? code[1] & 0xf : -1;
}

bool stub_can_hold(const uint8_t *code, const struct x86_instruction *instruction)
{
    if (instruction->action == X86_CALL)
        return code[0] == CALL || (code[0] == INDIRECT && code[1] == CALL_BY_RIP);
    if (instruction->action == X86_JUMP && instruction->operand == X86_DIRECT)
        return code[0] == JUMP || code[0] == SHORT_JUMP || condition_of(code) >= 0;
    return instruction->action != X86_TRAP && instruction->action != X86_SYSTEM_CALL;
}

static bool is_taken(uint64_t page, const struct watcher_step *earlier, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (earlier[i].stub == page)
            return true;
    return false;
}

/* The top of a gap below the place, since a heap grows up from the bottom of one. */
uint64_t stub_find_page(pid_t pid, uint64_t place, const struct watcher_step *earlier, size_t count)
{
    char *path = string_format("/proc/%d/maps", pid), *line = NULL, *rest;
    FILE *maps = fopen(path, "re");
    uint64_t found = 0, gap_start = LOWEST_PAGE;
    for (size_t capacity = 0; maps && gap_start <= place && getline(&line, &capacity, maps) > 0;) {
        uint64_t page = strtoull(line, &rest, 16) - JUMP_STUB_BYTES;
        while (is_taken(page, earlier, count))
            page -= JUMP_STUB_BYTES;
        if (page >= gap_start && place - page < MAX_DISTANCE)
            found = page;
        gap_start = MAX(gap_start, strtoull(rest + 1, NULL, 16));
    }
    if (maps)
        fclose(maps);
    free(line);
    free(path);
    return found;
}

static void add(struct assembly *stub, const void *bytes, size_t length)
{
    memcpy(stub->code + stub->length, bytes, length);
    memset(stub->letters + stub->length, stub->letter, length);
    stub->length += length;
}

/* Makes an offset in the latest instruction lead to `target`. */
static void aim(struct assembly *stub, size_t bytes_from_end, uint64_t target)
{
    int64_t distance = (int64_t)(target - stub->address - stub->length);
    int32_t offset = (int32_t)distance;
    stub->is_out_of_reach |= offset != distance;
    memcpy(stub->code + stub->length - bytes_from_end, &offset, sizeof offset);
}

/* `second` is 0 for an opcode of one byte. */
static void add_relative(struct assembly *stub, uint8_t first, uint8_t second, uint64_t target)
{
    add(stub, (uint8_t[6]){first, second}, second ? 6 : 5);
    aim(stub, sizeof(int32_t), target);
}

static void add_displaced(struct assembly *stub, const struct code_walk *walk, uint64_t bias)
{
    const struct x86_instruction *instruction = &walk->instruction;
    uint64_t next = walk->address + instruction->length + bias, target = instruction->value + bias;
    bool is_direct = instruction->operand == X86_DIRECT;
    if (instruction->action == X86_CALL) {
        /* The callee must find its usual return address, or exceptions could not pass. */
        memcpy(stub->code + RETURN_OFFSET, &next, sizeof next);
        add_relative(stub, INDIRECT, PUSH_BY_RIP, stub->address + RETURN_OFFSET);
        stub->letter += 'A' - 'a';
        add_relative(stub, is_direct ? JUMP : INDIRECT, is_direct ? 0 : JUMP_BY_RIP, target);
    } else if (instruction->action == X86_JUMP && is_direct) {
        int condition = condition_of(walk->bytes);
        add_relative(stub, condition < 0 ? JUMP : ESCAPE,
                     condition < 0 ? 0 : (uint8_t)(CONDITIONAL | condition), target);
    } else {
        struct x86_reference reference = x86_decode_reference(walk->bytes, instruction->length);
        add(stub, walk->bytes, instruction->length);
        if (reference.base == X86_FROM_RIP)
            aim(stub, instruction->length - reference.displacement_offset,
                next + (uint64_t)reference.displacement);
    }
}

static int save(const struct assembly *stub, uint64_t place)
{
    char *name = string_format(JUMP_STUB_PREFIX "%" PRIx64 ":%s", place, stub->letters);
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    free(name);
    if (fd >= 0 && (write(fd, stub->code, sizeof stub->code) != sizeof stub->code ||
                    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_WRITE))) {
        close(fd);
        return -1;
    }
    return fd;
}

int stub_make(const struct code_region *region, const struct jump_site *site, uint64_t routine,
              struct watcher_step *step)
{
    size_t available = 0;
    const uint8_t *code = module_bytes_at(region->module, site->place, &available);
    step->place = site->place + region->bias;
    step->argument_bytes = (uint16_t)site->argument_bytes;
    if (!module_is_readable(region->module) || available < MAX(site->length, JUMP_BYTES))
        return -1;

    struct assembly stub = {.address = step->stub, .letter = 'a'};
    memcpy(stub.code + ROUTINE_OFFSET, &routine, sizeof routine);
    add(&stub, (uint8_t[]){PUSH_BYTE, step->site}, 2);
    stub.letter = 'A';
    add_relative(&stub, INDIRECT, JUMP_BY_RIP, stub.address + ROUTINE_OFFSET);
    step->resume = stub.address + stub.length;
    struct code_walk walk = {.module = region->module, .span = {site->place, site->place + site->length}};
    while (code_walk_next(&walk)) {
        stub.letter = (char)('a' + (walk.address - site->place));
        add_displaced(&stub, &walk, region->bias);
    }
    stub.letter = (char)('a' + site->length);
    add_relative(&stub, JUMP, 0, step->place + site->length);

    struct assembly jump = {.address = step->place};
    memset(jump.code, BREAKPOINT, sizeof jump.code);
    add_relative(&jump, JUMP, 0, step->stub);
    step->length = (uint8_t)MAX(site->length, JUMP_BYTES);
    memcpy(step->before, code, step->length);
    memcpy(step->after, jump.code, step->length);
    return stub.is_out_of_reach || jump.is_out_of_reach ? -1 : save(&stub, step->place);
}
