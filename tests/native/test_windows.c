/* Loads a DLL into this process in the way that Wine does, and runs it. */
#include "support.h"

#include "native/names/symbol_table.h"
#include "os/remote_memory.h"

#include <asm/prctl.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_STOPS = 200,
    MAX_DEPTH = 64,
    COPY_BYTES = 4096,
    ALIGNMENT = 1 << 16,
};

struct stop {
    struct user_registers registers;
    uint64_t stack[COPY_BYTES / 8], windows_stack[COPY_BYTES / 8];
};

static struct stop stops[MAX_STOPS];
static size_t stop_count;

static struct {
    uint8_t room[64 << 10];
    _Alignas(WINE_FRAME_ALIGNMENT) struct wine_frame frame;
    uint8_t above[COPY_BYTES];
} unix_stack;

static void note_stop(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info;
    const uint64_t *r = (const uint64_t *)((ucontext_t *)context)->uc_mcontext.gregs;
    struct stop *stop = &stops[stop_count++ % MAX_STOPS];
    stop->registers =
        (struct user_registers){r[REG_RAX], r[REG_RBX], r[REG_RCX], r[REG_RDX], r[REG_RSI], r[REG_RDI],
                                r[REG_RBP], r[REG_RSP], r[REG_RIP], r[REG_R8],  r[REG_R9],  r[REG_R10],
                                r[REG_R11], r[REG_R12], r[REG_R13], r[REG_R14], r[REG_R15]};
    remote_memory_read(getpid(), r[REG_RSP], stop->stack, COPY_BYTES);
    remote_memory_read(getpid(), wine_frame_return_slot(&unix_stack.frame), stop->windows_stack, COPY_BYTES);
}

struct dll {
    struct bench *bench;
    const struct module *module;
    struct symbol_table symbols;
    uint8_t *reserved, *base;
    struct address_space *space;
    void *core;
};

static struct mapping_list list_mappings(void)
{
    struct mapping_list list;
    assert_int_equal(mapping_list_read(getpid(), &list), 0);
    return list;
}

/* The symbols, and the code that runs, are those of the full build whichever file is mapped. */
static struct dll load(struct bench *bench, const char *path)
{
    struct text full = fixture("windows", "full.dll");
    struct dll dll = {bench, module_set_add_path(bench->modules, full.text, full.text),
                      .core = dlopen(FIXTURE_BUILDS "/ntdll.so", RTLD_NOW)};
    assert_true(dll.module && dll.core);
    symbol_table_add_pe(&dll.symbols, dll.module);
    const struct module *mapped = module_set_add_path(bench->modules, path, path);
    const struct pe_file *pe = &mapped->pe->file;
    dll.reserved = mmap(NULL, 4 * ALIGNMENT, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    dll.base = (uint8_t *)roundup((uintptr_t)dll.reserved + 1, ALIGNMENT);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    assert_ptr_equal(mmap(dll.base, 4096, PROT_READ, MAP_PRIVATE | MAP_FIXED, fd, 0), dll.base);
    close(fd);
    array_each (section, &pe->sections) {
        uint8_t *start = dll.base + section->address;
        const struct pe_file *source = section->executable ? &dll.module->pe->file : pe;
        assert_int_equal(mprotect(start, section->memory_bytes, PROT_READ | PROT_WRITE), 0);
        memcpy(start, pe_bytes(source, section->address, section->file_bytes), section->file_bytes);
        assert_int_equal(
            mprotect(start, section->memory_bytes, PROT_READ | (section->executable ? PROT_EXEC : 0)), 0);
    }
    dll.space = address_space_new(bench->modules, getpid());
    assert_int_equal(address_space_load(dll.space), 0);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = note_stop, .sa_flags = SA_SIGINFO}, NULL);
    stop_count = 0;
    return dll;
}

static void unload(struct dll *dll)
{
    address_space_free(dll->space);
    symbol_table_free(&dll->symbols);
    munmap(dll->reserved, 4 * ALIGNMENT);
    dlclose(dll->core);
}

static uint64_t address_of(const struct dll *dll, const char *name)
{
    array_each (symbol, &dll->symbols.symbols)
        if (!strcmp(symbol->name, name))
            return (uintptr_t)dll->base + symbol->address - dll->module->pe->file.base;
    fail_msg("no %s", name);
    return 0;
}

static struct symbolized look_up(const struct dll *dll, uint64_t address)
{
    return symbolize(dll->bench->symbolizer, address_space_locate(dll->space, address));
}

static const char *name_at(const struct dll *dll, uint64_t address)
{
    return look_up(dll, address).functions[0].name;
}

/* UBSan would look for a signature before the function. */
__attribute__((noinline, no_sanitize("undefined"))) static void call(uint64_t function, const void *first,
                                                                     const void *second)
{
    ((__attribute__((ms_abi)) void (*)(const void *, const void *))function)(first, second);
    __asm__ volatile("");
}

/* Innermost first, as far as they lie in the DLL or the dispatcher's library. */
static struct text names_of(const struct dll *dll, const struct module_location *locations, size_t count)
{
    struct text names = {""};
    for (size_t i = 0; i < count; i++) {
        struct symbolized found = symbolize(dll->bench->symbolizer, locations[i]);
        if (strstr(found.module_name, "dll"))
            append_word(&names, found.functions[0].name);
    }
    return names;
}

struct live_calls {
    uint64_t slots[MAX_DEPTH], return_addresses[MAX_DEPTH];
    size_t count;
};

/* The truth, from watching each call and return. */
static void follow(struct live_calls *calls, const struct stop *before, const struct stop *now)
{
    while (calls->count && calls->slots[calls->count - 1] < now->registers.sp)
        calls->count--;
    if (now->registers.sp == before->registers.sp - 8 && now->stack[0] - before->registers.ip - 1 < 8 &&
        now->stack[0] != now->registers.ip) {
        calls->slots[calls->count] = now->registers.sp;
        calls->return_addresses[calls->count++] = now->stack[0];
    }
}

/* Returns at how many instructions the stack was not found whole. At none may it be wrong. */
static size_t check_each_instruction(const struct dll *dll, const char *const *names)
{
    uint64_t chain[MAX_DEPTH];
    for (size_t i = 0; names[i]; i++)
        chain[i] = address_of(dll, names[i]);
    stop_count = 0;
    call(address_of(dll, "step_through"), chain, NULL);
    assert_in_range(stop_count, 12, MAX_STOPS);

    struct unwind_state states[MAX_DEPTH];
    unwinder_set_guide(dll->bench->unwinder, (struct unwind_guide){.states = states});
    struct live_calls calls = {0};
    size_t short_count = 0;
    for (const struct stop *stop = stops + 1; stop < stops + stop_count; stop++) {
        follow(&calls, stop - 1, stop);
        struct module_location locations[MAX_DEPTH];
        struct unwind_result result =
            unwind_running(dll->bench->unwinder, dll->space, &stop->registers,
                           (struct stack_copy){stop->stack, COPY_BYTES}, locations, MAX_DEPTH);
        size_t left = calls.count;
        for (size_t i = 1; i < result.count && left; i++)
            if (states[i].known && states[i].registers[DWARF_RIP] != calls.return_addresses[--left])
                fail_msg("a wrong caller of %s", name_at(dll, stop->registers.ip));
        short_count += left > 0;
    }
    unwinder_set_guide(dll->bench->unwinder, (struct unwind_guide){0});
    return short_count;
}

static void every_instruction_has_its_callers(void **state)
{
    struct bench *bench = *state;
    struct dll dll = load(bench, fixture("windows", bench->variant).text);
    assert_int_equal(
        check_each_instruction(&dll, (const char *[]){"mid_frame", "home_space", "compiled", "mid_frame",
                                                      "chained", "with_cold_part", "leaf", NULL}),
        0);
    /* Three in the stack probe, and two where the frame is larger than the copy. */
    assert_int_equal(check_each_instruction(&dll, (const char *[]){"large_frame", "leaf", NULL}), 5);
    unload(&dll);
}

static void a_machine_frame_leads_to_the_interrupted_instruction(void **state)
{
    struct dll dll = load(*state, fixture("windows", "full.dll").text);
    const uint64_t sp = 0x7000, after_call = address_of(&dll, "load_level") + 9;
    /* Its locals and an error code; rip, cs, flags, rsp and ss; a gap; and the interrupted stack. */
    const uint64_t stack[] = {0,    0, 0, 0,         address_of(&dll, "wait_for_job"), 0x33, 0, sp + 8 * 11,
                              0x2b, 0, 0, after_call};
    struct module_location locations[MAX_DEPTH];
    struct unwind_result result =
        unwind_running(dll.bench->unwinder, dll.space,
                       &(struct user_registers){.sp = sp, .ip = address_of(&dll, "interrupt") + 4},
                       (struct stack_copy){stack, sizeof stack}, locations, MAX_DEPTH);
    assert_string_equal(names_of(&dll, locations, result.count).text, "interrupt wait_for_job load_level");
    unload(&dll);
}

static struct text unwind_unix_side(const struct dll *dll, struct windows_stack windows)
{
    struct module_location locations[MAX_DEPTH];
    unwinder_set_windows_stack(dll->bench->unwinder, windows);
    struct unwind_result result =
        unwind_blocked(dll->bench->unwinder, dll->space, stops->registers.sp, stops->registers.ip,
                       (struct stack_copy){stops->stack, COPY_BYTES}, locations, MAX_DEPTH);
    return names_of(dll, locations, result.count);
}

static void a_stack_goes_on_across_the_dispatcher_if_the_copies_agree(void **state)
{
    struct dll dll = load(*state, fixture("windows", "full.dll").text);
    static const struct wine_frame *const thread_data = &unix_stack.frame;
    assert_int_equal(syscall(SYS_arch_prctl, ARCH_SET_GS, &thread_data), 0);
    call(address_of(&dll, "load_level"), NULL, dlsym(dll.core, "dispatcher"));
    assert_int_equal(stop_count, 1);

    uint64_t *words = stops->windows_stack;
    struct windows_stack copy = {wine_frame_return_slot(&unix_stack.frame), words, COPY_BYTES,
                                 .is_late = true};
    assert_string_equal(unwind_unix_side(&dll, copy).text, "unix_side system_call wait_for_job load_level");
    assert_string_equal(unwind_unix_side(&dll, (struct windows_stack){0}).text, "unix_side system_call");

    /* The thread has gone on to its next call, which has left the deeper frames as they were. */
    assert_int_equal(words[7], address_of(&dll, "load_level") + 9);
    words[7] += 5;
    assert_string_equal(unwind_unix_side(&dll, copy).text, "unix_side system_call wait_for_job");
    words[0]++;
    assert_string_equal(unwind_unix_side(&dll, copy).text, "unix_side system_call");
    unload(&dll);
}

static void names_come_from_symbols_and_dwarf(void **state)
{
    struct dll dll = load(*state, fixture("windows", "full.dll").text);
    assert_string_equal(name_at(&dll, address_of(&dll, "with_cold_part.cold") + 1), "with_cold_part");
    assert_string_equal(name_at(&dll, address_of(&dll, "stack_probe") + 1), "stack_probe");
    assert_string_equal(name_at(&dll, address_of(&dll, "between_pieces") + 17), "chained");

    bool has_inlined = false;
    for (uint64_t address = address_of(&dll, "compiled");
         !has_inlined && address < address_of(&dll, "___chkstk_ms"); address++) {
        struct symbolized found = look_up(&dll, address);
        assert_string_equal(found.functions[0].name, "compiled");
        assert_false(found.functions[0].is_system);
        if (!(has_inlined = found.count == 2))
            continue;
        assert_string_equal(found.functions[1].name, "call_next");
        assert_string_equal(found.functions[1].file, FIXTURE_SOURCES "/windows_code.c");
        assert_int_equal(found.functions[1].line, 6);
    }
    assert_true(has_inlined);
    unload(&dll);
}

static void assert_unnamed(const struct dll *dll, uint64_t start)
{
    uint64_t linked = address_space_locate(dll->space, start).address;
    assert_string_equal(name_at(dll, start + 2), text_of("windows-stripped.dll+0x%lx", linked).text);
}

static void an_export_names_only_its_own_function(void **state)
{
    struct dll dll = load(*state, fixture("windows", "stripped.dll").text);
    assert_string_equal(name_at(&dll, address_of(&dll, "step_through") + 9), "step_through");
    assert_unnamed(&dll, address_of(&dll, "mid_frame"));
    assert_string_equal(name_at(&dll, address_of(&dll, "leaf") + 8), "leaf");
    assert_unnamed(&dll, address_of(&dll, "leaf") + 16);
    assert_string_equal(name_at(&dll, address_of(&dll, "between_pieces") + 17), "chained");
    unload(&dll);
}

static void encrypted_code_is_unwound_by_its_tables(void **state)
{
    struct bench *bench = *state;
    file_bytes file = read_file(fixture("windows", "full.dll").text);
    struct pe_file pe;
    assert_true(pe_file_read(&pe, file.items, file.count));
    for (uint32_t i = 0, key = 1; i < pe.sections.items->file_bytes; i++)
        file.items[pe.sections.items->file_offset + i] ^= (uint8_t)((key = key * 1103515245 + 12345) >> 16);
    write_file(scratch(bench, "encrypted.dll").text, file.items, file.count);
    pe_file_free(&pe);
    array_free(&file);

    struct dll dll = load(bench, scratch(bench, "encrypted.dll").text);
    const uint64_t chain[] = {address_of(&dll, "mid_frame"), address_of(&dll, "home_space"),
                              address_of(&dll, "leaf")};
    call(address_of(&dll, "step_through"), chain, NULL);
    const struct stop *stop = stops;
    while (stop[1].registers.ip != chain[2])
        stop++;
    struct module_location locations[MAX_DEPTH];
    struct unwind_result result =
        unwind_running(bench->unwinder, dll.space, &stop->registers,
                       (struct stack_copy){stop->stack, COPY_BYTES}, locations, MAX_DEPTH);
    assert_string_equal(names_of(&dll, locations, result.count).text, "home_space mid_frame step_through");
    unload(&dll);
}

static void reported_code_is_found_to_be_an_images(void **state)
{
    struct dll dll = load(*state, fixture("windows", "full.dll").text);
    address_space_free(dll.space);
    dll.space = address_space_new(dll.bench->modules, getpid());
    struct mapping_list list = list_mappings();
    array_each (line, &list.all)
        if (strstr(line->path, "/ntdll.so") && !line->is_data)
            address_space_map(dll.space, line);
    mapping_list_free(&list);
    uint64_t leaf = address_of(&dll, "leaf");
    address_space_map(dll.space, &(struct mapping){(uintptr_t)dll.base + 4096, 4096, .path = "//anon"});
    assert_string_equal(name_at(&dll, leaf), "[jit]");
    address_space_fill_gaps(dll.space, leaf);
    assert_string_equal(name_at(&dll, leaf), "leaf");
    unload(&dll);
}

static void a_file_that_was_overwritten_gives_no_names(void **state)
{
    struct bench *bench = *state;
    struct text path = scratch(bench, "game.dll");
    copy_file(fixture("windows", "full.dll").text, path.text);
    struct dll dll = load(bench, path.text);
    file_bytes file = read_file(path.text);
    const struct pe_file *pe = &dll.module->pe->file;
    file.items[pe_bytes(pe, pe->functions.address, 1) - pe->bytes]++;
    write_file(path.text, file.items, file.count);
    array_free(&file);

    address_space_free(dll.space);
    dll.space = address_space_new(bench->modules, getpid());
    assert_int_equal(address_space_load(dll.space), 0);
    assert_string_equal(name_at(&dll, address_of(&dll, "leaf")), "[jit]");
    unload(&dll);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        VARIANT_TEST(every_instruction_has_its_callers, "full.dll"),
        VARIANT_TEST(every_instruction_has_its_callers, "stripped.dll"),
        BENCH_TEST(a_machine_frame_leads_to_the_interrupted_instruction),
        BENCH_TEST(a_stack_goes_on_across_the_dispatcher_if_the_copies_agree),
        BENCH_TEST(names_come_from_symbols_and_dwarf),
        BENCH_TEST(an_export_names_only_its_own_function),
        BENCH_TEST(encrypted_code_is_unwound_by_its_tables),
        BENCH_TEST(reported_code_is_found_to_be_an_images),
        BENCH_TEST(a_file_that_was_overwritten_gives_no_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
