#include "target.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint32_t marked_line(const char *mark)
{
    file_bytes source = read_file(FIXTURE_SOURCES "/chains.c");
    const char *found = strstr((const char *)source.items, text_of("/* line: %s */", mark).text);
    assert_non_null(found);
    uint32_t line = 1;
    for (const char *at = (const char *)source.items; at < found; at++)
        line += *at == '\n';
    array_free(&source);
    return line;
}

static void inlined_calls_have_files_and_lines(void **state)
{
    struct bench *bench = *state;
    struct target *target = target_start_scenario(bench, "plain");
    target_run_to_stop(target);
    assert_int_equal(symbolize(bench->symbolizer, target->locations[0]).functions[0].line,
                     marked_line("stop"));

    struct symbolized place = symbolize(bench->symbolizer, target->locations[1]);
    const char *const chain[] = {"plain", "outer_inline", "inner_inline"};
    assert_int_equal(place.count, COUNT_OF(chain));
    for (size_t i = 0; i < COUNT_OF(chain); i++) {
        assert_string_equal(place.functions[i].name, chain[i]);
        assert_string_equal(place.functions[i].file, FIXTURE_SOURCES "/chains.c");
        assert_int_equal(place.functions[i].line, marked_line(chain[i]));
    }
    assert_string_equal(place.module_name, text_of("chains-%s", bench->variant).text);
    assert_int_equal(place.function_start, only_entry(bench, target->locations[1].module, "plain").address);
    target_end(target);
}

static void cpp_names_are_qualified_and_std_is_system(void **state)
{
    struct bench *bench = *state;
    struct text program = fixture("names", bench->variant);
    struct target *target = target_start(bench, (const char *[]){program.text, NULL}, NULL, NULL);
    target_run_to_stop(target);
    /* Compilers spell the scope of a lambda in different ways. */
    const char *start = "main core::World::tick core::(anonymous namespace)::hidden core::Pool<int>::run "
                        "core::Pool<int>::run";
    struct text own = own_functions(target);
    assert_string_equal(text_of("%.*s", (int)strlen(start), own.text).text, start);
    assert_string_equal(strrchr(own.text, ':'), ":operator()");
    assert_null(strstr(own.text, "for_each"));
    assert_non_null(strstr(all_functions(target).text, " std::for_each<"));
    target_end(target);
}

static void libc_functions_have_their_public_names(void **state)
{
    struct bench *bench = *state;
    struct target *target = target_start_scenario(bench, "sleeps");
    target_run_until_blocked(target, SYS_clock_nanosleep);
    assert_string_equal(outermost_name(bench, target->locations[0]), "clock_nanosleep");
    assert_string_equal(outermost_name(bench, target->locations[1]), "nanosleep");
    uint32_t libc = target->locations[0].module;
    const char *const names[] = {
        "read", "write", "malloc", "free", "pthread_mutex_lock", "pthread_cond_wait"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct function_entries entries = {0};
        find_function_entries(bench->finder, libc, names[i], &entries);
        assert_true(entries.found.count > 0);
        array_each (entry, &entries.found)
            assert_string_equal(outermost_name(bench, entry->location), names[i]);
        array_free(&entries.found);
    }
    target_end(target);
}

static void a_global_lock_has_its_name(void **state)
{
    struct bench *bench = *state;
    struct target *target = target_start_scenario(bench, "locks");
    target_run_until_blocked(target, SYS_futex);
    file_bytes call = read_file(text_of("/proc/%d/syscall", target->pid).text);
    uint64_t futex = strtoull(strchr((char *)call.items, ' '), NULL, 16);
    array_free(&call);

    /* The program's code comes first, and its variables share the bias. */
    const struct code_region *code = address_space_regions(target->space, &(size_t){0});
    struct module_location lock = {futex - code->bias, code->module->id};
    assert_string_equal(symbolize_variable(bench->symbolizer, lock), "world_lock");
    lock.address += 4;
    assert_string_equal(symbolize_variable(bench->symbolizer, lock), "world_lock+0x4");
    lock.address = target->registers.sp - code->bias;
    assert_null(symbolize_variable(bench->symbolizer, lock));
    target_end(target);
}

/* Whether a stripped copy of the fixture, alone in the scratch folder, gets its names back. */
static bool has_names(struct bench *bench, const struct debug_options *options)
{
    bench_use_options(bench, options);
    struct module_location leaf =
        only_entry(bench, open_module(bench, fixture("chains", "gcc-O2").text), "leaf");
    leaf.module = open_module(bench, scratch(bench, "program").text);
    struct symbolized place = symbolize(bench->symbolizer, leaf);
    if (!place.is_named)
        return false;
    assert_string_equal(place.functions[0].name, "leaf");
    assert_string_equal(place.functions[0].file, FIXTURE_SOURCES "/chains.c");
    assert_int_equal(only_entry(bench, leaf.module, "leaf").address, leaf.address);
    return true;
}

static void debug_links_are_followed_and_checked(void **state)
{
    struct bench *bench = *state;
    copy_file(fixture("chains", bench->variant).text, scratch(bench, "program").text);
    assert_false(has_names(bench, NULL));
    copy_file(fixture("chains", "gcc-O0").text, scratch(bench, "chains-linked.debug").text);
    assert_false(has_names(bench, NULL));
    copy_file(fixture("chains", "linked.debug").text, scratch(bench, ".debug/chains-linked.debug").text);
    assert_true(has_names(bench, NULL));
}

static void packed_symbols_name_hidden_functions(void **state)
{
    struct bench *bench = *state;
    struct module_location leaf =
        only_entry(bench, open_module(bench, fixture("chains", "debugdata").text), "leaf");
    assert_string_equal(outermost_name(bench, leaf), "leaf");

    file_bytes program = read_file(fixture("chains", "debugdata").text);
    uint8_t *packed = memmem(program.items, program.count, "7zXZ", 4);
    assert_non_null(packed);
    packed[100] ^= 1;
    write_file(scratch(bench, "damaged").text, program.items, program.count);
    array_free(&program);
    leaf.module = open_module(bench, scratch(bench, "damaged").text);
    assert_false(symbolize(bench->symbolizer, leaf).is_named);
}

static void zstd_sections_give_lines_where_elfutils_reads_them(void **state)
{
    struct bench *bench = *state;
    struct text path = fixture("chains", "zstd");
    int fd = open(path.text, O_RDONLY | O_CLOEXEC);
    Dwarf *dwarf = dwarf_begin(fd, DWARF_C_READ);
    bool is_readable = dwarf && !dwarf_nextcu(dwarf, 0, &(Dwarf_Off){0}, NULL, NULL, NULL, NULL);
    dwarf_end(dwarf);
    close(fd);
    print_message("this elfutils %s zstd\n", is_readable ? "reads" : "cannot read");
    struct symbolized place =
        symbolize(bench->symbolizer, only_entry(bench, open_module(bench, path.text), "leaf"));
    assert_string_equal(place.functions[0].name, "leaf");
    assert_string_equal(place.functions[0].file, is_readable ? FIXTURE_SOURCES "/chains.c" : "");
}

static struct text install_stripped_program(struct bench *bench)
{
    struct text path = scratch(bench, "program"), hex = {""};
    copy_file(fixture("chains", "stripped").text, path.text);
    const void *id;
    ssize_t length =
        dwelf_elf_gnu_build_id(module_set_get(bench->modules, open_module(bench, path.text))->elf[0], &id);
    for (ssize_t i = 0; i < length; i++)
        hex = text_of("%s%02x", hex.text, ((const uint8_t *)id)[i]);
    return hex;
}

static void build_ids_lead_to_debug_files(void **state)
{
    struct bench *bench = *state;
    struct text id = install_stripped_program(bench), folder = scratch(bench, "debug");
    copy_file(fixture("chains", "linked.debug").text,
              text_of("%s/.build-id/%.2s/%s.debug", folder.text, id.text, id.text + 2).text);
    assert_false(has_names(bench, NULL));
    assert_true(has_names(bench, &(struct debug_options){.folder = folder.text}));
}

static void debuginfod_is_used_only_when_asked(void **state)
{
    struct bench *bench = *state;
    const struct debug_options asking = {.debuginfod = true};
    struct text id = install_stripped_program(bench), cache = scratch(bench, "cache");
    copy_file(fixture("chains", "linked.debug").text,
              text_of("%s/server/buildid/%s/debuginfo", bench->scratch, id.text).text);
    assert_int_equal(debug_options_check(&asking), -EINVAL);
    setenv("DEBUGINFOD_URLS", text_of("file://%s/server", bench->scratch).text, 1);
    setenv("DEBUGINFOD_CACHE_PATH", cache.text, 1);

    assert_false(has_names(bench, NULL));
    assert_int_equal(access(cache.text, F_OK), -1);
    if (debug_options_check(&asking) == -ENOENT)
        skip();
    assert_true(has_names(bench, &asking));
}

int main(void)
{
    unsetenv("DEBUGINFOD_URLS");
    const struct CMUnitTest tests[] = {
        COMPILERS_TESTS(inlined_calls_have_files_and_lines),
        VARIANT_TEST(inlined_calls_have_files_and_lines, "lto"),
        VARIANT_TEST(inlined_calls_have_files_and_lines, "split-dwarf"),
        VARIANT_TEST(inlined_calls_have_files_and_lines, "linked"),
        VARIANT_TEST(inlined_calls_have_files_and_lines, "debug-frame"),
        COMPILERS_TESTS(cpp_names_are_qualified_and_std_is_system),
        VARIANT_TEST(libc_functions_have_their_public_names, "gcc-O2"),
        VARIANT_TEST(a_global_lock_has_its_name, "gcc-O2"),
        VARIANT_TEST(a_global_lock_has_its_name, "static"),
        VARIANT_TEST(a_global_lock_has_its_name, "lld"),
        VARIANT_TEST(debug_links_are_followed_and_checked, "linked"),
        VARIANT_TEST(debug_links_are_followed_and_checked, "linked-no-id"),
        BENCH_TEST(packed_symbols_name_hidden_functions),
        BENCH_TEST(zstd_sections_give_lines_where_elfutils_reads_them),
        BENCH_TEST(build_ids_lead_to_debug_files),
        BENCH_TEST(debuginfod_is_used_only_when_asked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
