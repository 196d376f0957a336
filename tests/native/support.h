/* What every test of the symbols layer needs: the layer's objects, fixtures, and a scratch folder. */
#ifndef JUDDER_TESTS_SYMBOLS_SUPPORT_H
#define JUDDER_TESTS_SYMBOLS_SUPPORT_H

#include "native/names/function_finder.h"
#include "native/names/symbolizer.h"
#include "native/unwind/unwinder.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

struct text {
    char text[4096];
};

__attribute__((format(printf, 1, 2))) struct text text_of(const char *format, ...);
void append_word(struct text *to, const char *word);

struct bench {
    struct module_set *modules;
    struct unwinder *unwinder;
    struct symbolizer *symbolizer;
    struct function_finder *finder;
    const char *variant; /* the build of the fixture that this test runs on */
    char scratch[64];
};

/* cmocka's set-up and tear-down. The initial state is the variant. */
int bench_set_up(void **state);
int bench_tear_down(void **state);
void bench_use_options(struct bench *bench, const struct debug_options *options);

#define BENCH_TEST(function) cmocka_unit_test_setup_teardown(function, bench_set_up, bench_tear_down)
#define VARIANT_TEST(function, variant) \
    ((struct CMUnitTest){#function " " variant, function, bench_set_up, bench_tear_down, (void *)variant})
#define COMPILERS_TESTS(function)                                                                           \
    VARIANT_TEST(function, "gcc-O0"), VARIANT_TEST(function, "gcc-O2"), VARIANT_TEST(function, "clang-O0"), \
        VARIANT_TEST(function, "clang-O2")

/* The path of a built fixture. Skips the test if this machine could not build it. */
struct text fixture(const char *name, const char *variant);
struct text scratch(const struct bench *bench, const char *name);

typedef ARRAY(uint8_t) file_bytes;

file_bytes read_file(const char *path);

/* Makes missing folders, and writes an existing file in place. */
void write_file(const char *path, const void *bytes, size_t length);
void copy_file(const char *from, const char *to);

struct mapping mapping_of(const char *path, uint64_t start);
uint32_t open_module(struct bench *bench, const char *path);
struct module_location only_entry(struct bench *bench, uint32_t module, const char *function);
const char *outermost_name(struct bench *bench, struct module_location location);

#endif
