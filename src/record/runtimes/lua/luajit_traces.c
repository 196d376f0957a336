#include "record/runtimes/lua/luajit_traces.h"

#include "os/remote_memory.h"
#include "record/runtimes/lua/luajit.h"

enum {
    MAX_TRACES = 1 << 16,
    KEPT_GLOBALS = 32,
    MAX_ENTRIES = 255,
    PC_ENTRIES = 2,          /* after a snapshot's others */
    FIRST_VARIABLE = 0x8000, /* lower references are constants */
    ENTRY_IS_LINK = 0x30000,
};

/* How to rebuild the Lua stack if the code that follows gives up. */
struct snapshot {
    uint32_t first_entry;
    uint16_t reference, code_offset;
    uint8_t slot_count, top_slot, entry_count, exit_count;
};

struct known_trace {
    struct luajit_trace trace;
    uint64_t address;
    int64_t checked_ns;
};

struct trace_list {
    uint64_t global;
    int64_t listed_ns;
    ARRAY(struct known_trace) all; /* in the order of their code */
};

struct luajit_traces {
    struct trace_list lists[KEPT_GLOBALS];
    size_t added;
};

void luajit_traces_free(struct luajit_traces *traces)
{
    for (size_t i = 0; traces && i < KEPT_GLOBALS; i++)
        array_free(&traces->lists[i].all);
    free(traces);
}

static struct trace_list *list_of(struct luajit_traces *traces, uint64_t global)
{
    for (size_t i = 0; i < KEPT_GLOBALS; i++)
        if (traces->lists[i].global == global)
            return &traces->lists[i];
    struct trace_list *list = &traces->lists[traces->added++ % KEPT_GLOBALS];
    array_free(&list->all);
    *list = (struct trace_list){.global = global};
    return list;
}

static int compare_code(const void *a, const void *b)
{
    return COMPARE(((const struct known_trace *)a)->trace.code, ((const struct known_trace *)b)->trace.code);
}

static void read_list(const struct lua_program *program, struct trace_list *list)
{
    struct {
        uint64_t address;
        uint32_t first_free, count;
    } table;
    const struct lua_layout *layout = program->layout;
    list->listed_ns = monotonic_ns();
    if (!remote_bytes(program->tid,
                      list->global - (uint64_t)layout->global_offset + (uint64_t)layout->traces_offset,
                      &table, sizeof table) ||
        table.count > MAX_TRACES)
        return;
    uint64_t *addresses = lua_read_array(program, table.address, table.count, sizeof *addresses);
    if (!addresses)
        return;
    size_t count = 0;
    for (size_t i = 0; i < table.count; i++)
        if (addresses[i])
            addresses[count++] = addresses[i];
    struct luajit_trace *traces = memory_zeroed(count + 1, sizeof *traces);
    count = remote_memory_read_each(program->tid, addresses, count, traces, sizeof *traces);
    list->all.count = 0;
    for (size_t i = 0; i < count; i++)
        if (traces[i].type == LUAJIT_TRACE && traces[i].number)
            array_push(&list->all, (struct known_trace){traces[i], addresses[i], list->listed_ns});
    array_sort(&list->all, compare_code);
    free(traces);
    free(addresses);
}

static struct known_trace *search(const struct trace_list *list, uint64_t address)
{
    size_t low = 0;
    for (size_t high = list->all.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (list->all.items[middle].trace.code <= address)
            low = middle + 1;
        else
            high = middle;
    }
    struct known_trace *found = low ? &list->all.items[low - 1] : NULL;
    return found && address - found->trace.code < found->trace.code_bytes ? found : NULL;
}

static bool is_unchanged(const struct lua_program *program, struct known_trace *known)
{
    struct luajit_trace now;
    if (known->checked_ns > program->time_ns)
        return true;
    known->checked_ns = monotonic_ns();
    return remote_bytes(program->tid, known->address, &now, sizeof now) && now.type == LUAJIT_TRACE &&
           now.number == known->trace.number && now.code == known->trace.code &&
           now.code_bytes == known->trace.code_bytes && now.start_pc == known->trace.start_pc &&
           now.snapshots == known->trace.snapshots;
}

const struct luajit_trace *luajit_trace_at(struct lua_program *program, uint64_t global, uint64_t address)
{
    if (!program->layout->traces_offset)
        return NULL;
    if (!program->traces)
        program->traces = memory_zeroed(1, sizeof *program->traces);
    struct trace_list *list = list_of(program->traces, global);
    struct known_trace *known = search(list, address);
    if (known ? !is_unchanged(program, known) : list->listed_ns <= program->time_ns) {
        read_list(program, list);
        known = search(list, address);
    }
    return known ? &known->trace : NULL;
}

struct snapshot_entries {
    const struct luajit_trace *trace;
    size_t count;
    uint32_t all[MAX_ENTRIES + PC_ENTRIES];
};

/* A link is a constant of the trace, whose value lies in the place of the next instruction. */
static uint64_t link_in(const struct lua_program *program, const struct snapshot_entries *entries,
                        uint64_t slot)
{
    for (const uint32_t *entry = entries->all; entry < entries->all + entries->count; entry++)
        if (*entry >> 24 == slot && (*entry & ENTRY_IS_LINK) && (*entry & 0xffff) < FIRST_VARIABLE)
            return remote_word(program->tid,
                               entries->trace->instructions + ((*entry & 0xffff) + 1) * sizeof(uint64_t));
    return 0;
}

struct inlined_calls {
    struct lua_step steps[LUA_MAX_INLINED]; /* the innermost comes first */
    size_t count;
};

static bool read_calls(struct lua_program *program, const struct luajit_trace *trace,
                       const struct snapshot *snapshot, struct inlined_calls *calls)
{
    struct snapshot_entries entries = {trace, .count = snapshot->entry_count};
    if (!remote_bytes(program->tid, trace->entries + snapshot->first_entry * sizeof(uint32_t), entries.all,
                      (entries.count + PC_ENTRIES) * sizeof(uint32_t)))
        return false;
    uint64_t last = word_at((const uint8_t *)(entries.all + entries.count), 0);
    uint64_t pc = (last >> 8) + sizeof(uint32_t), base = (last & 0xff) * LUAJIT_SLOT_BYTES;
    struct lua_function *function = luajit_function_at(program, pc);
    for (size_t turns = 0; turns < LUA_MAX_INLINED; turns++) {
        uint64_t slot = base / LUAJIT_SLOT_BYTES + 1, link = base ? link_in(program, &entries, slot) : 0;
        if (function && luajit_link_kind(link) != LINK_VARARG)
            calls->steps[calls->count++] = (struct lua_step){function, pc};
        if (!link)
            return !base && function;
        if (luajit_link_kind(link) != LINK_VARARG) {
            pc = luajit_link_kind(link) == LINK_LUA            ? link
                 : luajit_link_kind(link) == LINK_CONTINUATION ? link_in(program, &entries, slot - 2)
                                                               : 0;
            function = luajit_function_at(program, pc);
        }
        if (luajit_link_kind(link) == LINK_LUA && !function)
            return false;
        uint64_t bytes =
            luajit_link_kind(link) == LINK_LUA ? luajit_call_bytes(function, pc) : luajit_link_bytes(link);
        if (bytes > base)
            return false;
        base -= bytes;
    }
    return false;
}

/* The code between two snapshots may enter and leave functions, and is only sure to be in those that both
 * have. If their first differ, it returns from one to its caller. */
static void keep_common(struct inlined_calls *calls, const struct inlined_calls *next)
{
    size_t common = 0;
    while (common < MIN(calls->count, next->count)) {
        struct lua_step step = calls->steps[calls->count - 1 - common],
                        other = next->steps[next->count - 1 - common];
        if (step.function != other.function)
            break;
        common++;
        if (step.pc != other.pc)
            break;
    }
    if (!common) {
        *calls = (struct inlined_calls){{next->steps[next->count - 1]}, 1};
        return;
    }
    memmove(calls->steps, calls->steps + calls->count - common, common * sizeof *calls->steps);
    calls->count = common;
}

void luajit_trace_describe(struct lua_program *program, const struct luajit_trace *trace, uint64_t address,
                           struct lua_anchor *anchor)
{
    size_t count = trace->snapshot_count, at = 0;
    struct snapshot *snapshots =
        count ? lua_read_array(program, trace->snapshots, count, sizeof *snapshots) : NULL;
    while (snapshots && at + 1 < count && snapshots[at + 1].code_offset <= address - trace->code)
        at++;
    struct inlined_calls calls = {0}, next = {0};
    if (snapshots && !snapshots->code_offset && read_calls(program, trace, &snapshots[at], &calls)) {
        if (at + 1 < count && read_calls(program, trace, &snapshots[at + 1], &next))
            keep_common(&calls, &next);
        else
            keep_common(&calls, &(struct inlined_calls){{calls.steps[calls.count - 1]}, 1});
        anchor->at = calls.steps[--calls.count];
        while (calls.count)
            anchor->inlined[anchor->inlined_count++] = calls.steps[--calls.count];
    }
    free(snapshots);
}
