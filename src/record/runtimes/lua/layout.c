#include "record/runtimes/lua/layout.h"

#include "native/unwind/function_bounds.h"
#include "record/runtimes/lua/luajit.h"
#include "record/runtimes/lua/puc.h"

enum {
    RUNTIME_REACH = 640 << 10,  /* all of a linked Lua lies this near its interpreter */
    COLLECTOR_REACH = 16 << 10, /* and all of its collector this near any part of that */
    SMALLEST_INTERPRETER = 2000,
    WIDEST_GAP = 32 << 10, /* between functions of Lua that are called directly */
    CALL_BYTES = 5,
};

#define PATTERN(bytes) bytes, sizeof(bytes) - 1

static const uint8_t *bytes_at(const struct module_contents *contents, uint64_t address, size_t bytes)
{
    size_t available;
    const uint8_t *code = module_bytes_at(contents->module, address, &available);
    return code && available >= bytes ? code : NULL;
}

static int32_t number_at(const struct module_contents *contents, uint64_t address)
{
    const uint8_t *code = bytes_at(contents, address, sizeof(int32_t));
    return code ? int_at(code, 0) : 0;
}

static uint64_t find_code(const struct module_contents *contents, struct span within, const char *pattern,
                          size_t length)
{
    array_each (segment, &contents->module->segments) {
        uint64_t start = MAX(segment->address, within.start);
        uint64_t end = MIN(segment->address + segment->file_bytes, within.end);
        const uint8_t *code =
            segment->executable && start < end ? bytes_at(contents, start, end - start) : NULL;
        const uint8_t *found = code ? memmem(code, end - start, pattern, length) : NULL;
        if (found)
            return start + (uint64_t)(found - code);
    }
    return 0;
}

static struct span around(uint64_t address, uint64_t reach)
{
    return (struct span){.start = address - MIN(address, reach), .end = address + reach};
}

static struct span function_at(const struct module_contents *contents, uint64_t address)
{
    struct span function;
    return address && function_bounds_search(contents->module, contents->elf, address, &function.start,
                                             &function.end)
               ? function
               : (struct span){0};
}

/* The next direct call or jump to `target`. */
static uint64_t find_call(const struct module_contents *contents, struct span within, uint64_t target)
{
    const struct module_segment *segment = module_segment_at(contents->module, target);
    size_t available;
    uint64_t start = segment ? MAX(within.start, segment->address) : 0;
    const uint8_t *code = segment ? module_bytes_at(contents->module, start, &available) : NULL;
    for (size_t at = 0; code && start + at < within.end && at + CALL_BYTES <= available; at++)
        if ((code[at] | 1) == 0xe9 && start + at + CALL_BYTES + (uint64_t)int_at(code, at + 1) == target)
            return start + at;
    return 0;
}

/* Adds the functions with `mov dword [register + offset], ~state`. */
static void add_setters(const struct module_contents *contents, struct span within, int32_t offset,
                        int32_t state, span_array *spans)
{
    const int32_t pattern[] = {offset, ~state};
    for (uint64_t at; (at = find_code(contents, within, (const char *)pattern, sizeof pattern));) {
        contents_add_function(contents, at, spans);
        within.start = at + 1;
    }
}

static void find_luajit_compiler(const struct module_contents *contents, struct span vm,
                                 struct lua_layout *layout)
{
    /* The entry into a trace: mov rcx, [r14 + traces]; mov rax, [rcx + rax * 8]; mov rax, [rax + 88];
     * mov rbp, [rsp + 16]; mov [r14 + trace_base], rdx */
    static const char entry[] = "\x48\x8b\x04\xc1\x48\x8b\x40\x58\x48\x8b\x6c\x24\x10\x49\x89\x96";
    uint64_t at = find_code(contents, vm, PATTERN(entry));
    if (!at)
        return;
    layout->traces_offset = number_at(contents, at - sizeof(int32_t));
    layout->trace_base_offset = number_at(contents, at + sizeof entry - 1);

    /* From push r13; push r12; push r11; push r10 to mov rsp, rcx */
    vm.start = layout->trace_exit.start =
        find_code(contents, vm, PATTERN("\x41\x55\x41\x54\x41\x53\x41\x52"));
    layout->trace_exit.end = vm.start ? find_code(contents, vm, PATTERN("\x48\x89\xcc")) : 0;
}

static const char *find_luajit(const struct module_contents *contents, struct lua_layout *layout)
{
    /* The start of lj_vm_pcall, whose last byte differs without GC64. */
    uint64_t entry = find_code(contents, (struct span){.end = UINT64_MAX},
                               PATTERN(LUAJIT_PROLOGUE "\xbb\x05\x00\x00\x00\x89\x4c\x24\x0c"));
    struct span vm = function_at(contents, entry);
    uint64_t dispatch = find_code(contents, (struct span){.start = entry, .end = vm.end},
                                  PATTERN("\x49\x81\xc6")); /* add r14 */
    uint64_t state = find_code(contents, (struct span){.start = entry, .end = vm.end},
                               PATTERN("\x41\xc7\x86")); /* mov [r14 + */
    if (!dispatch || !state)
        return "This LuaJIT is not known: judder reads 2.1 with GC64 and unwind tables, the defaults";
    layout->vm = &luajit_vm;
    layout->c_upvalue_offset = LUAJIT_C_UPVALUES;
    layout->global_offset = -number_at(contents, dispatch + 3);
    layout->foreign_call = function_at(contents, vm.end);
    spans_add(&layout->interpreter, vm.start, vm.end, 0);
    spans_sort(&layout->interpreter);
    find_luajit_compiler(contents, vm, layout);

    layout->activity_offset = number_at(contents, state + 3);
    int32_t state_offset = (int32_t)((int64_t)layout->activity_offset - layout->global_offset);
    struct span near = around(entry, RUNTIME_REACH);
    add_setters(contents, near, state_offset, LUAJIT_COLLECTS, &layout->collector);
    /* The compiler reaches the state from its own part, which lies at an unknown distance from the table. */
    for (uint64_t at; (at = find_code(contents, near, PATTERN("\xff\xff\xfb\xff\xff\xff")));
         near.start = at + 1) {
        const uint8_t *store = bytes_at(contents, at - 4, 2);
        if (store && store[0] == 0xc7 && store[1] >> 3 == 0x10 &&
            number_at(contents, at + 2) == ~LUAJIT_RECORDS)
            contents_add_function(contents, at, &layout->compiler);
    }
    return NULL;
}

static uint64_t find_use_of(const struct module_contents *contents, const char *text, uint64_t after)
{
    uint64_t address = contents_find_text(contents, text, 0);
    return address ? contents_find_use(contents, address, after) : 0;
}

static uint64_t find_puc_interpreter(const struct module_contents *contents)
{
    const struct symbol *symbol = contents_symbol(contents, "luaV_execute");
    if (symbol)
        return symbol->address;
    uint64_t use = find_use_of(contents, "'for' initial value must be a number", 0)
                       ?: find_use_of(contents, "'for' step is zero", 0);
    span_array pieces = {0};
    struct span function = function_at(contents, contents_add_function(contents, use, &pieces));
    array_free(&pieces);
    if (function.end - function.start >= SMALLEST_INTERPRETER || !function.start)
        return function.start;
    /* The compiler has not inlined the start of a loop. */
    function = function_at(contents, find_call(contents, around(use, 2 * COLLECTOR_REACH), function.start));
    return function.end - function.start >= SMALLEST_INTERPRETER ? function.start : 0;
}

/* The collector seeks 'k' and 'v' in a table's mode, and no other part of Lua does. */
static uint64_t find_puc_marker(const struct module_contents *contents, struct span within)
{
    enum {
        NEAR = 96
    };
    for (uint64_t at; (at = find_code(contents, within, PATTERN("\xbek\0\0\0"))); within.start = at + 1)
        if (find_code(contents, around(at, NEAR), PATTERN("\xbev\0\0\0")))
            return at;
    return 0;
}

/* The interpreter asks for steps, and the allocator for an emergency collection, with `mov esi, 1`. */
static bool is_collector_entry(const struct module_contents *contents, const struct lua_layout *layout,
                               struct span within, uint64_t function)
{
    enum {
        ARGUMENT_BYTES = 24
    };
    array_each (piece, &layout->interpreter)
        if (find_call(contents, *piece, function))
            return true;
    for (uint64_t at; (at = find_call(contents, within, function)); within.start = at + 1)
        if (find_code(contents, (struct span){.start = at - ARGUMENT_BYTES, .end = at},
                      PATTERN("\xbe\1\0\0\0")))
            return true;
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): at most DEEPEST deep */
static void add_puc_collector(const struct module_contents *contents, struct lua_layout *layout,
                              struct span within, uint64_t address, int depth)
{
    enum {
        DEEPEST = 6
    };
    if (depth > DEEPEST || spans_find(&layout->collector, address) ||
        spans_find(&layout->interpreter, address))
        return;
    uint64_t function = contents_add_function(contents, address, &layout->collector);
    if (!function || is_collector_entry(contents, layout, within, function))
        return;
    for (struct span rest = within; (address = find_call(contents, rest, function)); rest.start = address + 1)
        add_puc_collector(contents, layout, within, address, depth + 1);
}

/* 501 for Lua 5.1, or 0. */
static int find_puc_version(const struct module_contents *contents)
{
    static const char *const prefixes[] = {"$LuaVersion: Lua ", "$Lua: Lua ", "Lua "};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        for (uint64_t at = 0; (at = contents_find_text(contents, prefixes[i], at));) {
            const uint8_t *text = bytes_at(contents, at + strlen(prefixes[i]), 3);
            if (text && text[0] >= '4' && text[0] <= '9' && text[1] == '.' && text[2] >= '0' &&
                text[2] <= '9')
                return (text[0] - '0') * 100 + text[2] - '0';
        }
    }
    return 0;
}

static char *find_puc(const struct module_contents *contents, struct lua_layout *layout)
{
    int number = find_puc_version(contents);
    layout->version = puc_version_of(number);
    if (!number)
        return string_copy("This Lua is not known: it does not tell its version");
    if (!layout->version)
        return string_format("Lua %d.%d is not known", number / 100, number % 100);
    uint64_t interpreter = find_puc_interpreter(contents);
    if (!interpreter || !contents_add_function(contents, interpreter, &layout->interpreter))
        return string_format("The interpreter of this Lua %d.%d was not found", number / 100, number % 100);
    layout->vm = &puc_vm;
    layout->lists_upvalues = number == 501;
    layout->c_upvalue_offset = layout->version->closure.upvalues;

    uint64_t marker = find_puc_marker(contents, around(interpreter, RUNTIME_REACH));
    if (marker)
        add_puc_collector(contents, layout, around(marker, COLLECTOR_REACH), marker, 0);
    static const char *const entries[] = {"luaC_step", "luaC_fullgc"};
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        const struct symbol *symbol = contents_symbol(contents, entries[i]);
        if (symbol)
            contents_add_function(contents, symbol->address, &layout->collector);
    }
    return NULL;
}

/* The standalone interpreter, or a library that exports nothing else. */
static bool is_only_lua(const struct module_contents *contents)
{
    if (contents->module->is_program)
        return contents_find_text(contents, "LUA_INIT", 0);
    array_each (symbol, &contents->symbols.symbols)
        if (symbol->is_exported && symbol->is_function && symbol->name[0] != '_' &&
            strncmp(symbol->name, "lua", 3) != 0)
            return false;
    return contents_symbol(contents, "lua_gettop");
}

static void widen(struct span *whole, struct span part)
{
    if (part.end)
        *whole = (struct span){.start = MIN(whole->start, part.start), .end = MAX(whole->end, part.end)};
}

/* Lua reaches its host only through pointers, so all that it calls directly is its own. */
static void add_callees(const struct module_contents *contents, struct span near, span_array *spans)
{
    struct map seen = {0};
    for (size_t i = 0; i < spans->count; i++) {
        struct span caller = spans->items[i];
        const uint8_t *code = bytes_at(contents, caller.start, caller.end - caller.start);
        for (uint64_t at = 0; code && at + CALL_BYTES <= caller.end - caller.start; at++) {
            uint64_t target = caller.start + at + CALL_BYTES + (uint64_t)int_at(code, at + 1);
            if ((code[at] | 1) != 0xe9 || target < near.start || target >= near.end || map_get(&seen, target))
                continue;
            map_put(&seen, target, 1);
            struct span callee = function_at(contents, target);
            if (callee.start == target)
                spans_add(spans, callee.start, callee.end, 0);
        }
    }
    map_free(&seen);
}

/* A linker keeps a library's code together, so what lies between its known functions is Lua's too. */
static void add_unnamed_runtime(const struct module_contents *contents, struct lua_layout *layout)
{
    static const char *const texts[] = {"assertion failed!", "interval is empty", "invalid pattern capture",
                                        "too many results to unpack", "error loading module"};
    struct span whole = *array_last(&layout->interpreter), near = around(whole.start, RUNTIME_REACH);
    if (layout->collector.count)
        widen(&whole, *array_last(&layout->collector));
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        uint64_t use = find_use_of(contents, texts[i], near.start);
        if (use < near.end)
            widen(&whole, function_at(contents, use));
    }
    span_array found = {0};
    spans_add(&found, whole.start, whole.end, 0);
    add_callees(contents, near, &found);
    spans_sort(&found);
    array_each (span, &found) {
        spans_add(&layout->runtime, span->start, span->end, 0);
        if (span->start >= whole.start && span->start < whole.end + WIDEST_GAP)
            widen(&whole, *span);
    }
    /* Rare code lies before a program's entry point, with the host's between it and the rest. */
    uint64_t lowest = contents->module->is_program ? contents->module->entry_point : whole.start;
    for (size_t i = found.count; i--;)
        if (found.items[i].start > lowest && found.items[i].end + WIDEST_GAP > whole.start &&
            found.items[i].start < whole.start)
            widen(&whole, found.items[i]);
    spans_add(&layout->runtime, whole.start, whole.end, 0);
    array_free(&found);
}

static void find_runtime(const struct module_contents *contents, struct lua_layout *layout)
{
    static const char *const prefixes[] = {"lua_",  "luaopen_", "lj_",   "luaJIT_", "luaC_", "luaD_",
                                           "luaE_", "luaF_",    "luaG_", "luaH_",   "luaK_", "luaL_",
                                           "luaM_", "luaO_",    "luaS_", "luaT_",   "luaU_", "luaV_",
                                           "luaX_", "luaY_",    "luaZ_", NULL};
    if (is_only_lua(contents)) {
        spans_add(&layout->runtime, 0, UINT64_MAX, 0);
    } else {
        contents_add_family(contents, prefixes, &layout->runtime);
        if (!layout->runtime.count)
            add_unnamed_runtime(contents, layout);
    }
    spans_add(&layout->runtime, layout->foreign_call.start, layout->foreign_call.end, 0);
    array_each (piece, &layout->interpreter)
        spans_add(&layout->runtime, piece->start, piece->end, 0);
    spans_sort(&layout->runtime);
}

/* Every Lua has this message. It is sought in two halves, or judder would find Lua in itself. */
static bool has_type_error(const struct module_contents *contents)
{
    static const char start[] = "attempt to %s a ", end[] = "%s value";
    for (uint64_t at = 0; (at = contents_find_text(contents, start, at));) {
        const uint8_t *rest = bytes_at(contents, at + strlen(start), strlen(end));
        if (rest && !memcmp(rest, end, strlen(end)))
            return true;
    }
    return false;
}

struct lua_layout *lua_layout_find(const struct module_contents *contents, char **problem)
{
    if ((!contents_may_hide_runtime(contents) && !contents_symbol(contents, "lua_gettop")) ||
        !has_type_error(contents))
        return NULL;
    struct lua_layout *layout = memory_zeroed(1, sizeof *layout);
    if (contents_find_text(contents, "cannot resume running coroutine", 0) &&
        contents_find_text(contents, "LuaJIT 2.", 0)) {
        const char *text = find_luajit(contents, layout);
        *problem = text ? string_copy(text) : NULL;
    } else {
        *problem = find_puc(contents, layout);
    }
    if (*problem) {
        lua_layout_free(layout);
        return NULL;
    }
    find_runtime(contents, layout);
    return layout;
}

void lua_layout_free(struct lua_layout *layout)
{
    array_free(&layout->interpreter);
    array_free(&layout->collector);
    array_free(&layout->compiler);
    array_free(&layout->runtime);
    free(layout);
}
