#include "record/runtimes/python/layout.h"

#include "native/modules/elf_file.h"
#include "record/scripts/memory_blocks.h"

#include <ctype.h>

enum {
    OLDEST_MINOR = 9,
    FIRST_PUBLISHING_MINOR = 13,
    RELEASE_CANDIDATE = 0xc, /* from then on a version keeps its layout */
    MAX_OFFSET = 1 << 20,
};

/* From the headers of each version. */
static const struct python_offsets fixed_offsets[] = {
    {32, 352, 0, 8, {24, 176, 0}, {24, 32, 104, 0, 360, 0}, {36, 56, 64, 72, 40, 104, 112, 112, 120, 48, 0}},
    {32, 352, 0, 8, {24, 176, 0}, {24, 32, 96, 0, 352, 0}, {36, 56, 64, 72, 40, 104, 112, 112, 120, 48, 0}},
    {40,
     360,
     0,
     16,
     {56, 152, 160},
     {48, 32, 56, 68, 72, 0},
     {48, 24, 32, 96, 72, 112, 120, 128, 136, 184, 0}},
    {40, 384, 0, 72, {56, 136, 144}, {8, 0, 56, 70, 72, 0}, {48, 24, 32, 96, 68, 112, 120, 128, 136, 192, 0}},
};

/* From 3.13 on the runtime starts with a table of offsets, _Py_DebugOffsets, which has a section for each
 * struct. These are positions in it, in words. */
static const struct table_shape {
    uint8_t gil, thread, pthread, frame, code;
} table_shapes[] = {{14, 19, 24, 28, 34}, {15, 22, 27, 31, 39}, {15, 22, 30, 39, 47}};

enum {
    TABLE_WORDS = 64
};

static bool read_table(const uint8_t *table, struct python_layout *layout)
{
    uint32_t words[TABLE_WORDS];
    for (size_t i = 0; i < TABLE_WORDS; i++)
        words[i] = (uint32_t)MIN(word_at(table, i * sizeof(uint64_t)), MAX_OFFSET);
    struct table_shape shape = table_shapes[layout->minor - FIRST_PUBLISHING_MINOR];
    const uint32_t *frame = words + shape.frame, *code = words + shape.code;
    layout->is_free_threaded = words[2];
    uint32_t header = layout->header_bytes = layout->is_free_threaded ? 32 : 16;
    bool has_copies = layout->is_free_threaded && layout->minor > FIRST_PUBLISHING_MINOR;
    struct python_offsets offsets = layout->offsets =
        (struct python_offsets){words[5],
                                words[shape.gil],
                                words[8],
                                words[9],
                                {words[shape.thread + 4], words[shape.pthread], words[shape.pthread + 1]},
                                {frame[1], frame[2], frame[3], frame[5], frame[4], has_copies ? frame[7] : 0},
                                {header + 32, header + 8, header + 16, code[7], code[5], code[1], code[2],
                                 code[3], code[4], code[9], has_copies ? code[10] : 0}};
    const uint32_t fields[] = {offsets.thread.frame,     offsets.thread.pthread,  offsets.thread.tid,
                               offsets.frame.caller,     offsets.frame.code,      offsets.frame.instruction,
                               offsets.frame.owner,      offsets.frame.locals,    offsets.frame.code_copy,
                               offsets.code.local_names, offsets.code.first_line, offsets.code.file,
                               offsets.code.name,        offsets.code.full_name,  offsets.code.lines,
                               offsets.code.bytecode,    offsets.code.copies};
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (fields[i] > PYTHON_STRUCT_BYTES - sizeof(uint64_t))
            return false;
    return !memcmp(table, "xdebugpy", sizeof(uint64_t)) && offsets.code.first_line < offsets.code.lines &&
           (word_at(table, 8) >> 4 & 0xf) >= RELEASE_CANDIDATE;
}

static bool read_offsets(const struct module *module, struct python_layout *layout)
{
    layout->header_bytes = 16;
    if (layout->minor < OLDEST_MINOR || layout->minor >= FIRST_PUBLISHING_MINOR + COUNT_OF(table_shapes))
        return false;
    if (layout->minor < FIRST_PUBLISHING_MINOR) {
        layout->offsets = fixed_offsets[layout->minor - OLDEST_MINOR];
        return true;
    }
    size_t available;
    const uint8_t *table = module_bytes_at(module, layout->runtime, &available);
    return table && available >= sizeof(uint64_t[TABLE_WORDS]) && read_table(table, layout);
}

/* Every build has the tag of its cached bytecode, such as "cpython-311". */
static unsigned find_minor(const struct module_contents *contents)
{
    const struct symbol *version = contents_symbol(contents, "Py_Version");
    size_t available;
    const uint8_t *bytes = version ? module_bytes_at(contents->module, version->address, &available) : NULL;
    if (bytes && available >= sizeof(uint32_t))
        return bytes[2];
    static const char tag[] = "cpython-3";
    for (uint64_t at = 0; (at = contents_find_text(contents, tag, at));) {
        bytes = module_bytes_at(contents->module, at + strlen(tag), &available);
        if (bytes && available >= 2 && isdigit(bytes[0]))
            return isdigit(bytes[1]) ? (bytes[0] - '0') * 10u + bytes[1] - '0' : bytes[0] - (unsigned)'0';
    }
    return 0;
}

/* Stripping keeps the section, which the runtime has to itself from 3.10 on. */
static uint64_t find_runtime(const struct module_contents *contents)
{
    struct elf_section section;
    const struct symbol *symbol = contents_symbol(contents, "_PyRuntime");
    if (symbol)
        return symbol->address;
    return elf_file_find_section(contents->elf, ".PyRuntime", &section) ? section.header.sh_addr : 0;
}

/* The text may be the end of a message. */
static void add_users_of(const struct module_contents *contents, const char *text, span_array *spans)
{
    for (uint64_t at = 0; (at = contents_find_text(contents, text, at));) {
        uint64_t start = at;
        size_t available;
        for (const uint8_t *before;
             (before = module_bytes_at(contents->module, start - 1, &available)) && *before;)
            start--;
        for (uint64_t use = 0; (use = contents_find_use(contents, start, use));)
            contents_add_function(contents, use, spans);
    }
}

static void find_code(const struct module_contents *contents, struct python_layout *layout)
{
    const struct symbol *evaluator = contents_symbol(contents, "_PyEval_EvalFrameDefault");
    if (evaluator)
        contents_add_function(contents, evaluator->address, &layout->evaluator);
    else
        add_users_of(contents, "unknown opcode", &layout->evaluator);
    add_users_of(contents, "gc: collecting generation", &layout->collector);
    const char *name = contents->module->name;
    if (!strncmp(name, "python", strlen("python")) || !strncmp(name, "libpython", strlen("libpython")))
        spans_add(&layout->own_code, 0, UINT64_MAX, 0);
    else if (evaluator)
        contents_add_family(contents, (const char *const[]){"Py", "_Py", NULL}, &layout->own_code);
    spans_sort(&layout->own_code);
}

void *python_layout_read(struct module_contents *contents, char **problem)
{
    uint64_t runtime = find_runtime(contents);
    bool has_evaluator = contents_symbol(contents, "PyEval_EvalFrameEx");
    /* A program that names a library's variable has a copy of it. */
    if (!has_evaluator && (!runtime || contents_symbol(contents, "_PyRuntime")))
        return NULL;
    struct python_layout *layout = memory_zeroed(1, sizeof *layout);
    *layout = (struct python_layout){find_minor(contents), .runtime = runtime};
    if (runtime && read_offsets(contents->module, layout))
        find_code(contents, layout);
    if (layout->evaluator.count)
        return layout;
    *problem = layout->minor ? string_format("this build of Python 3.%u is not known", layout->minor)
                             : string_copy("this version of Python is not known");
    python_layout_free(layout);
    return NULL;
}

void python_layout_free(void *self)
{
    struct python_layout *layout = self;
    array_free(&layout->evaluator);
    array_free(&layout->collector);
    array_free(&layout->own_code);
    free(layout);
}
