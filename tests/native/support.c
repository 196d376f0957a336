#include "support.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

struct text text_of(const char *format, ...)
{
    struct text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

void append_word(struct text *to, const char *word)
{
    *to = text_of("%s%s%s", to->text, to->text[0] ? " " : "", word);
}

static void free_users(struct bench *bench)
{
    unwinder_free(bench->unwinder);
    symbolizer_free(bench->symbolizer);
    function_finder_free(bench->finder);
}

void bench_use_options(struct bench *bench, const struct debug_options *options)
{
    free_users(bench);
    bench->unwinder = unwinder_new(options);
    bench->symbolizer = symbolizer_new(bench->modules, options);
    bench->finder = function_finder_new(bench->modules, options);
}

int bench_set_up(void **state)
{
    struct bench *bench = memory_zeroed(1, sizeof *bench);
    *bench = (struct bench){
        .modules = module_set_new(), .variant = *state, .scratch = "/tmp/judder-symbols-XXXXXX"};
    bench_use_options(bench, NULL);
    *state = bench;
    return mkdtemp(bench->scratch) ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position)
{
    (void)status, (void)type, (void)position;
    return remove(path);
}

int bench_tear_down(void **state)
{
    struct bench *bench = *state;
    free_users(bench);
    module_set_free(bench->modules);
    int rc = nftw(bench->scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    free(bench);
    return rc;
}

struct text fixture(const char *name, const char *variant)
{
    struct text path = text_of("%s/%s-%s", FIXTURE_BUILDS, name, variant);
    if (!strcmp(variant, "lld") && access(path.text, F_OK))
        skip();
    return path;
}

struct text scratch(const struct bench *bench, const char *name)
{
    return text_of("%s/%s", bench->scratch, name);
}

file_bytes read_file(const char *path)
{
    file_bytes bytes = {0};
    FILE *file = fopen(path, "rbe");
    assert_non_null(file);
    for (size_t got = 1; got; bytes.count += got) {
        array_reserve(&bytes, bytes.count + BUFSIZ + 1);
        got = fread(bytes.items + bytes.count, 1, BUFSIZ, file);
    }
    bytes.items[bytes.count] = '\0';
    fclose(file);
    return bytes;
}

void write_file(const char *path, const void *bytes, size_t length)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        mkdir(text_of("%.*s", (int)(slash - path), path).text, 0700);
    FILE *file = fopen(path, "wbe");
    assert_non_null(file);
    assert_int_equal(fwrite(bytes, 1, length, file), length);
    assert_int_equal(fchmod(fileno(file), 0700), 0);
    assert_int_equal(fclose(file), 0);
}

void copy_file(const char *from, const char *to)
{
    file_bytes bytes = read_file(from);
    write_file(to, bytes.items, bytes.count);
    array_free(&bytes);
}

struct mapping mapping_of(const char *path, uint64_t start)
{
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    return (struct mapping){start,       0x1000,      0x1000, major(file.st_dev), minor(file.st_dev),
                            file.st_ino, .path = path};
}

uint32_t open_module(struct bench *bench, const char *path)
{
    struct address_space *space = address_space_new(bench->modules, getpid());
    struct mapping mapping = mapping_of(path, 0x10000);
    uint32_t id = address_space_map(space, &mapping);
    address_space_free(space);
    assert_int_equal(module_set_get(bench->modules, id)->kind, MODULE_ELF);
    return id;
}

struct module_location only_entry(struct bench *bench, uint32_t module, const char *function)
{
    struct function_entries entries = {0};
    find_function_entries(bench->finder, module, function, &entries);
    assert_int_equal(entries.found.count, 1);
    struct module_location location = entries.found.items[0].location;
    array_free(&entries.found);
    return location;
}

const char *outermost_name(struct bench *bench, struct module_location location)
{
    return symbolize(bench->symbolizer, location).functions[0].name;
}
