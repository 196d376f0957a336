#include "target.h"

#include "base/units.h"
#include "native/modules/elf_file.h"
#include "native/modules/rebuilt_sections.h"
#include "native/names/symbol_table.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

static uint32_t map_missing(struct address_space *space, const char *path, uint64_t start, uint64_t length)
{
    return address_space_map(space, &(struct mapping){.start = start, .length = length, .path = path});
}

static void expect_location(const struct address_space *space, uint64_t address, uint32_t module,
                            uint64_t inside)
{
    assert_int_equal(address_space_locate(space, address).module, module);
    assert_int_equal(address_space_locate(space, address).address, inside);
}

static void later_mappings_replace_what_they_overlap(void **state)
{
    struct bench *bench = *state;
    struct address_space *space = address_space_new(bench->modules, getpid());
    uint32_t wide = map_missing(space, "/missing/wide", 0x1000, 0x5000);
    uint32_t middle = map_missing(space, "/missing/middle", 0x3000, 0x1000);
    expect_location(space, 0x0fff, 0, 0x0fff);
    expect_location(space, 0x2fff, wide, 0x1fff);
    expect_location(space, 0x3000, middle, 0);
    expect_location(space, 0x4000, wide, 0x3000);
    expect_location(space, 0x6000, 0, 0x6000);

    uint32_t across = map_missing(space, "/missing/across", 0x2000, 0x3000);
    expect_location(space, 0x1fff, wide, 0x0fff);
    expect_location(space, 0x3000, across, 0x1000);
    expect_location(space, 0x5000, wide, 0x4000);
    assert_string_equal(outermost_name(bench, address_space_locate(space, 0x3000)), "across+0x1000");
    assert_int_equal(map_missing(space, "/missing/wraps", UINT64_MAX - 5, 10), 0);
    address_space_free(space);
}

static void a_fork_is_a_copy(void **state)
{
    struct bench *bench = *state;
    struct address_space *parent = address_space_new(bench->modules, getpid());
    uint32_t module = map_missing(parent, "/missing/program", 0x1000, 0x1000);
    struct address_space *child = address_space_fork(parent, getpid());
    expect_location(child, 0x1010, module, 0x10);
    uint32_t other = map_missing(child, "/missing/other", 0x1000, 0x1000);
    expect_location(child, 0x1010, other, 0x10);
    expect_location(parent, 0x1010, module, 0x10);
    address_space_free(child);
    address_space_free(parent);
}

static void a_library_takes_the_place_of_another(void **state)
{
    struct text program = fixture("chains", "gcc-O2"), one = fixture("plugin", "one"),
                two = fixture("plugin", "two");
    struct target *target =
        target_start(*state, (const char *[]){program.text, "plugins", one.text, two.text, NULL}, NULL, NULL);
    target_run_to_stop(target);
    assert_string_equal(own_functions(target).text, "main plugins plugin_run inner_one leaf");
    target_run_to_stop(target);
    assert_string_equal(own_functions(target).text, "main plugins plugin_run inner_two leaf");
    target_end(target);
}

static void a_deleted_program_is_found_through_its_process(void **state)
{
    struct bench *bench = *state;
    struct text path = scratch(bench, "program");
    copy_file(fixture("chains", "gcc-O2").text, path.text);
    struct target *target = target_start(bench, (const char *[]){path.text, "plain", NULL}, NULL, NULL);
    unlink(path.text);

    struct module_set *late = module_set_new();
    struct address_space *space = address_space_new(late, target->pid);
    assert_int_equal(address_space_load(space), 0);
    const struct module *program = module_set_get(late, 1);
    assert_string_equal(program->path, path.text);
    assert_int_equal(program->kind, MODULE_ELF);
    address_space_free(space);
    module_set_free(late);
    target_end(target);
}

static void another_file_at_the_path_is_refused(void **state)
{
    struct bench *bench = *state;
    struct text path = scratch(bench, "plugin.so"), replacement = scratch(bench, "new.so");
    copy_file(fixture("plugin", "one").text, path.text);
    copy_file(fixture("plugin", "two").text, replacement.text);
    struct mapping mapping = mapping_of(path.text, 0x10000);
    assert_int_equal(rename(replacement.text, path.text), 0);
    struct text deleted = text_of("%s (deleted)", path.text);
    mapping.path = deleted.text;

    struct address_space *space = address_space_new(bench->modules, getpid());
    assert_int_equal(module_set_get(bench->modules, address_space_map(space, &mapping))->kind,
                     MODULE_UNREADABLE);
    address_space_free(space);
}

static void files_overwritten_in_place_do_no_harm(void **state)
{
    struct bench *bench = *state;
    struct text library = scratch(bench, "plugin.so"), program = scratch(bench, "program");
    copy_file(fixture("plugin", "one").text, library.text);
    uint32_t before = open_module(bench, library.text);
    copy_file(fixture("plugin", "two").text, library.text);
    assert_int_equal(utimensat(AT_FDCWD, library.text, (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);
    uint32_t after = open_module(bench, library.text);
    assert_string_equal(outermost_name(bench, only_entry(bench, before, "inner_one")), "inner_one");
    assert_string_equal(outermost_name(bench, only_entry(bench, after, "inner_two")), "inner_two");

    copy_file(fixture("chains", "gcc-O2").text, program.text);
    struct module_location leaf = only_entry(bench, open_module(bench, program.text), "leaf");
    assert_int_equal(truncate(program.text, 0), 0);
    assert_false(symbolize(bench->symbolizer, leaf).is_named);
}

static void a_file_that_is_newer_than_its_mapping_is_refused(void **state)
{
    struct bench *bench = *state;
    struct text path = scratch(bench, "plugin.so");
    copy_file(fixture("plugin", "two").text, path.text);
    struct mapping mapping = mapping_of(path.text, 0x10000);
    struct address_space *space = address_space_new(bench->modules, getpid());
    for (int round = 0; round < 2; round++) { /* in the second, the file is known */
        mapping.time_ns = monotonic_ns() - 600 * SECOND_NS;
        assert_int_equal(module_set_get(bench->modules, address_space_map(space, &mapping))->kind,
                         MODULE_UNREADABLE);
        mapping.time_ns = monotonic_ns();
        assert_int_equal(module_set_get(bench->modules, address_space_map(space, &mapping))->kind,
                         MODULE_ELF);
    }
    address_space_free(space);
}

static bool exports_plugin_run(byte_array image)
{
    struct symbol_table table = {0};
    Elf *elf = rebuild_sections(&image, 0x7f0000000000) ? elf_file_in_memory(image.items, image.count) : NULL;
    symbol_table_add(&table, elf);
    bool is_found = false;
    array_each (symbol, &table.symbols)
        is_found |= symbol->is_function && symbol->is_exported && !strcmp(symbol->name, "plugin_run");
    symbol_table_free(&table);
    elf_end(elf);
    array_free(&image);
    return is_found;
}

static void sections_are_rebuilt_whatever_the_memory_holds(void **state)
{
    (void)state;
    file_bytes file = read_file(fixture("plugin", "one").text);
    size_t survivors = 0, tries = 0;
    for (size_t at = 0; at + sizeof(uint32_t) <= file.count; at += sizeof(uint32_t)) {
        if (!memcmp(file.items + at, &(uint32_t){0}, sizeof(uint32_t)) && at > 1024)
            continue;
        byte_array image = {0};
        bytes_append(&image, file.items, file.count);
        memset(image.items + at, 0xff, sizeof(uint32_t));
        survivors += exports_plugin_run(image);
        tries++;
    }
    assert_in_range(survivors, tries / 2, tries - 1);
    array_free(&file);
}

static bool write_text(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    bool written = fd >= 0 && write(fd, text, strlen(text)) > 0;
    close(fd);
    return written;
}

static bool enter_own_namespace(void)
{
    struct text users = text_of("0 %d 1", geteuid()), groups = text_of("0 %d 1", getegid());
    return !unshare(CLONE_NEWUSER | CLONE_NEWNS) && write_text("/proc/self/setgroups", "deny") &&
           write_text("/proc/self/uid_map", users.text) && write_text("/proc/self/gid_map", groups.text);
}

static bool mount_privately(struct bench *bench)
{
    struct text real = scratch(bench, "real"), seen = scratch(bench, "seen");
    struct text layers = text_of("lowerdir=%s:%s", real.text, scratch(bench, "empty").text);
    return enter_own_namespace() &&
           !(strcmp(bench->variant, "overlay") ? mount(real.text, seen.text, NULL, MS_BIND, NULL)
                                               : mount("overlay", seen.text, "overlay", 0, layers.text));
}

static void another_mount_namespace_is_looked_into(void **state)
{
    struct bench *bench = *state;
    copy_file(fixture("chains", "linked").text, scratch(bench, "real/program").text);
    copy_file(fixture("chains", "linked.debug").text, scratch(bench, "real/chains-linked.debug").text);
    copy_file(fixture("plugin", "one").text, scratch(bench, "real/plugin.so").text);
    copy_file(fixture("plugin", "two").text, scratch(bench, "seen/plugin.so").text);
    assert_int_equal(mkdir(scratch(bench, "empty").text, 0700), 0);

    struct text program = scratch(bench, "seen/program"), plugin = scratch(bench, "seen/plugin.so");
    struct target *target = target_start(bench, (const char *[]){program.text, "plugins", plugin.text, NULL},
                                         NULL, mount_privately);
    target_run_to_stop(target);
    struct target *ended = memcpy(memory_zeroed(1, sizeof *target), target, sizeof *target);
    target_end(target);
    assert_string_equal(own_functions(ended).text, "main plugins plugin_run inner_one leaf");
    free(ended);
}

static size_t count_descriptors(void)
{
    size_t count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (folder && readdir(folder))
        count++;
    if (folder)
        closedir(folder);
    return count;
}

enum {
    MANY_MODULES = 1200
};

struct naming {
    struct bench *bench;
    uint64_t address;
    size_t named;
};

static void *name_each_module(void *argument)
{
    struct naming *naming = argument;
    for (uint32_t id = 2; id < 2 + MANY_MODULES; id++) {
        while (!module_set_get(naming->bench->modules, id))
            usleep(100);
        naming->named += !strcmp(outermost_name(naming->bench, (struct module_location){naming->address, id}),
                                 "inner_one");
    }
    return NULL;
}

static void many_modules_are_handed_to_another_thread(void **state)
{
    struct bench *bench = *state;
    struct text original = fixture("plugin", "one");
    struct naming naming = {bench, only_entry(bench, open_module(bench, original.text), "inner_one").address,
                            0};
    size_t descriptors = count_descriptors();
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, name_each_module, &naming), 0);

    struct address_space *space = address_space_new(bench->modules, getpid());
    for (uint32_t i = 0; i < MANY_MODULES; i++) {
        struct text path = scratch(bench, text_of("plugin-%u.so", i).text);
        copy_file(original.text, path.text);
        struct mapping mapping = mapping_of(path.text, 0x10000 * (i + UINT64_C(1)));
        assert_int_equal(address_space_map(space, &mapping), i + 2);
        assert_int_equal(address_space_map(space, &mapping), i + 2);
        struct module_location locations[4];
        struct unwind_result result = unwind_blocked(bench->unwinder, space, 0x100,
                                                     mapping.start - mapping.file_offset + naming.address,
                                                     (struct stack_copy){0}, locations, COUNT_OF(locations));
        assert_int_equal(result.status, UNWIND_CUT);
    }
    pthread_join(thread, NULL);
    assert_int_equal(naming.named, MANY_MODULES);
    assert_int_equal(count_descriptors(), descriptors);
    address_space_free(space);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        BENCH_TEST(later_mappings_replace_what_they_overlap),
        BENCH_TEST(a_fork_is_a_copy),
        BENCH_TEST(a_library_takes_the_place_of_another),
        BENCH_TEST(a_deleted_program_is_found_through_its_process),
        BENCH_TEST(another_file_at_the_path_is_refused),
        BENCH_TEST(files_overwritten_in_place_do_no_harm),
        BENCH_TEST(a_file_that_is_newer_than_its_mapping_is_refused),
        BENCH_TEST(sections_are_rebuilt_whatever_the_memory_holds),
        VARIANT_TEST(another_mount_namespace_is_looked_into, "bind"),
        VARIANT_TEST(another_mount_namespace_is_looked_into, "overlay"),
        BENCH_TEST(many_modules_are_handed_to_another_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
