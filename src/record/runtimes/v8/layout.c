/* V8 describes part of its layout to debuggers, in variables named v8dbg_*. The rest goes by its version. */
#include "record/runtimes/v8/layout.h"

#include "native/modules/elf_file.h"
#include "native/x86/x86_decode.h"
#include "record/scripts/memory_blocks.h"

#define DESCRIPTION "v8dbg_"
#define INTERNAL "_ZN2v88internal"

/* Those of Node 18, 20, 22, 24, 25 and 26. */
static const int known_versions[] = {V8_VERSION(10, 2), V8_VERSION(11, 3), V8_VERSION(12, 4),
                                     V8_VERSION(13, 6), V8_VERSION(14, 1), V8_VERSION(14, 6)};

struct described {
    const char *name; /* one that ends in "__" goes on with a type, which varies */
    size_t field;
    bool is_optional;
};

#define AT(field) offsetof(struct v8_layout, field)

static const struct described described[] = {
    {"type_SharedFunctionInfo__", AT(types.shared), false},
    {"type_SharedFunctionInfoWrapper__", AT(types.shared_wrapper), true},
    {"type_ScopeInfo__", AT(types.scope), false},
    {"type_Script__", AT(types.script), false},
    {"type_DebugInfo__", AT(types.debug_info), false},
    {"type_BytecodeArray__", AT(types.bytecode), false},
    {"type_InterpreterData__", AT(types.interpreter_data), false},
    {"type_Code__", AT(types.code), false},
    {"type_InstructionStream__", AT(types.instruction_stream), true},
    {"type_ByteArray__", AT(types.byte_arrays[0]), false},
    {"type_TrustedByteArray__", AT(types.byte_arrays[1]), true},
    {"type_FixedArray__", AT(types.arrays[0]), false},
    {"type_WeakFixedArray__", AT(types.arrays[1]), false},
    {"type_TrustedFixedArray__", AT(types.arrays[2]), true},
    {"type_TrustedWeakFixedArray__", AT(types.arrays[3]), true},
    {"type_ProtectedFixedArray__", AT(types.arrays[4]), true},
    {"class_JSFunction__shared__", AT(function_shared), false},
    {"class_SharedFunctionInfo__name_or_scope_info__", AT(shared_name), false},
    {"class_BytecodeArray__data__", AT(bytecode_start), false},
    {"class_Code__instruction_start__", AT(code_start), true},
    {"class_Code__flags__", AT(code_flags), true},
    {"class_Code__instruction_size__", AT(code_size), true},
    {"scopeinfo_idx_first_vars", AT(scope_locals), false},
    {"DeoptimizationDataLiteralArrayIndex", AT(deopt_literals), true},
    {"DeoptimizationDataInliningPositionsIndex", AT(deopt_inlining), true},
    {"CodeKindBaseline", AT(baseline_kind), false},
    {"frametype_WasmFrame", AT(wasm_frame), true},
};

static const char *const collector_prefixes[] = {
    "4Heap14CollectGarbage",
    "4Heap17CollectAllGarbage",
    "4Heap24PreciseCollectAllGarbage",
    "4Heap26CollectAllAvailableGarbage",
    "4Heap24PerformGarbageCollection",
    "4Heap23StartIncrementalMarkingE",
    "18IncrementalMarking",
    "21IncrementalMarkingJob4Task",
    "17ConcurrentMarking",
    "20MarkCompactCollector",
    "23MinorMarkSweepCollector",
    "18ScavengerCollector",
    "9Scavenger",
    "7Sweeper",
    "17PageEvacuationJob",
    "19PointersUpdatingJob",
    NULL,
};

static const char *const landmark_prefixes[] = {"Builtin_", "Runtime_Compile", NULL};
static const char *const api_call_prefixes[] = {"Builtin_HandleApi", NULL};

static const char *after_prefix(const char *name, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(name, prefix, length) ? NULL : name + length;
}

static bool has_any_prefix(const char *name, const char *const *prefixes)
{
    while (*prefixes && !after_prefix(name, *prefixes))
        prefixes++;
    return *prefixes;
}

static enum v8_native classify(const char *name)
{
    const char *rest = after_prefix(name, INTERNAL);
    if (rest && has_any_prefix(rest, collector_prefixes))
        return V8_COLLECTOR;
    if (rest) {
        rest += strspn(rest, "0123456789");
        return has_any_prefix(rest, landmark_prefixes) && !has_any_prefix(rest, api_call_prefixes)
                   ? V8_LANDMARK
                   : V8_INTERNAL;
    }
    static const char *const own[] = {"_ZN2v8",    "_ZNK2v8",       "_ZZN2v8",
                                      "_ZN5cppgc", "_ZN4heap4base", "PushAllRegistersAndIterateStack",
                                      NULL};
    return has_any_prefix(name, own) || strstr(name, "N2v88internal") ? V8_INTERNAL : V8_FOREIGN;
}

static const uint8_t *bytes_at(const struct module_contents *contents, uint64_t address, size_t length)
{
    size_t available;
    const uint8_t *bytes = address ? module_bytes_at(contents->module, address, &available) : NULL;
    return bytes && available >= length ? bytes : NULL;
}

/* A variable that starts as 0 has no bytes in the file. */
static int int_in_file(const struct module_contents *contents, uint64_t address)
{
    const uint8_t *bytes = bytes_at(contents, address, sizeof(int32_t));
    return bytes ? int_at(bytes, 0) : 0;
}

static uint64_t address_of(const struct module_contents *contents, const char *name)
{
    const struct symbol *symbol = contents_symbol(contents, name);
    return symbol ? symbol->address : 0;
}

static bool read_description(const struct module_contents *contents, struct v8_layout *layout)
{
    bool is_found[COUNT_OF(described)] = {0};
    array_each (symbol, &contents->symbols.symbols) {
        const char *name = after_prefix(symbol->name, DESCRIPTION);
        for (size_t i = 0; name && i < COUNT_OF(described); i++) {
            int value = after_prefix(name, described[i].name) ? int_in_file(contents, symbol->address) : 0;
            if (value > 0 && value <= UINT16_MAX) {
                memcpy((char *)layout + described[i].field, &value, sizeof value);
                is_found[i] = true;
            }
        }
    }
    for (size_t i = 0; i < COUNT_OF(described); i++)
        if (!is_found[i] && !described[i].is_optional)
            return false;
    return true;
}

static void add_undescribed(struct v8_layout *layout)
{
    int version = layout->version;
    layout->shared_builtin = layout->shared_name - V8_WORD;
    layout->shared_script = layout->shared_name + 2 * V8_WORD;
    layout->bytecode_positions = version < V8_VERSION(12, 4) ? 32 : 24;
    layout->code_data = version < V8_VERSION(12, 4) ? 16 : 8;
    layout->code_positions = layout->code_data + V8_WORD;
    layout->deopt_literals = layout->deopt_literals ?: 2;
    layout->deopt_inlining = layout->deopt_inlining ?: 7;
    layout->regexp_kind = version < V8_VERSION(14, 6) ? 3 : 4;
    layout->safepoint_count = version < V8_VERSION(13, 6) ? 0 : 4;
    if (version == V8_VERSION(11, 3)) {
        layout->code_start = 40;
        layout->code_flags = 48;
        layout->code_size = 56;
    }
}

/* The address that a function of one or two instructions begins with. */
static uint64_t address_in_accessor(const struct module_contents *contents, const char *name)
{
    enum {
        ENOUGH_BYTES = 16
    };
    uint64_t address = address_of(contents, name);
    const uint8_t *code = bytes_at(contents, address, ENOUGH_BYTES);
    if (!code)
        return 0;
    size_t at = memcmp(code, "\xf3\x0f\x1e\xfa", 4) ? 0 : 4; /* endbr64 */
    struct x86_load load;
    size_t length = x86_decode_with_load(code + at, ENOUGH_BYTES - at, address + at, &load).length;
    struct x86_reference reference = x86_decode_reference(code + at, ENOUGH_BYTES - at);
    if (reference.base == X86_FROM_RIP)
        return address + at + length + (uint64_t)reference.displacement;
    return load.kind == X86_LOAD_NUMBER ? load.value : 0;
}

/* The table of symbols leaves out data without a type. */
static uint64_t address_of_label(const struct module_contents *contents, const char *name)
{
    struct elf_section section;
    Elf_Data *data =
        elf_file_find_section(contents->elf, ".symtab", &section) ? elf_getdata(section.handle, NULL) : NULL;
    GElf_Sym entry;
    for (int i = 0; data && gelf_getsym(data, i, &entry); i++)
        if (GELF_ST_TYPE(entry.st_info) == STT_NOTYPE &&
            !strcmp(elf_strptr(contents->elf, section.header.sh_link, entry.st_name) ?: "", name))
            return entry.st_value;
    return 0;
}

static bool is_code(const struct module_contents *contents, uint64_t address)
{
    const struct module_segment *segment = module_segment_at(contents->module, address);
    return segment && segment->executable;
}

static bool find_builtins(const struct module_contents *contents, struct v8_layout *layout)
{
    uint64_t start = address_of(contents, "v8_Default_embedded_blob_code_")
                         ?: address_in_accessor(contents, INTERNAL "23DefaultEmbeddedBlobCodeEv");
    uint64_t size = address_of_label(contents, "v8_Default_embedded_blob_code_size_")
                        ?: address_in_accessor(contents, INTERNAL "27DefaultEmbeddedBlobCodeSizeEv");
    const uint8_t *pointer = bytes_at(contents, start, V8_WORD);
    if (pointer && !is_code(contents, start))
        start = word_at(pointer, 0);
    layout->builtins_start = start;
    layout->builtins_end = start + (uint32_t)int_in_file(contents, size);
    return layout->builtins_end > start && is_code(contents, start) &&
           is_code(contents, layout->builtins_end - 1);
}

/* Built-in code stores the frame pointer there before it calls native code. */
static int find_exit_frame(const struct module_contents *contents, const struct v8_layout *layout)
{
    static const uint8_t store[] = {0x6a, 6,    0x6a, 0,
                                    0x49, 0x89, 0xad}; /* push 6; push 0; mov [r13+N], rbp */
    size_t length = layout->builtins_end - layout->builtins_start;
    const uint8_t *code = bytes_at(contents, layout->builtins_start, length + sizeof(int32_t));
    const uint8_t *found = code ? memmem(code, length, store, sizeof store) : NULL;
    return found ? int_at(found, sizeof store) : 0;
}

/* Of a table of small numbers. It stays empty if the module has none. */
static void copy_table(const struct module_contents *contents, const char *name, size_t item_bytes,
                       byte_array *into)
{
    const struct symbol *symbol = contents_symbol(contents, name);
    const uint8_t *bytes = symbol ? bytes_at(contents, symbol->address, symbol->size) : NULL;
    for (size_t at = 0; bytes && at < symbol->size; at += item_bytes)
        array_push(into, bytes[at]);
}

static void add_functions(const struct module_contents *contents, struct v8_layout *layout)
{
    array_each (symbol, &contents->symbols.symbols) {
        /* A full table repeats the exported symbols. */
        if (symbol->is_function && !symbol->size_is_guessed &&
            !(symbol->is_exported && contents->symbols.has_local_symbols))
            spans_add(&layout->functions, symbol->address, symbol->address + symbol->size,
                      classify(symbol->name));
    }
    spans_sort(&layout->functions);
}

static const char *find_obstacle(const struct module_contents *contents, struct v8_layout *layout)
{
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(known_versions); i++)
        is_known |= layout->version == known_versions[i];
    if (!is_known)
        return "is not known";
    if (!read_description(contents, layout))
        return "was built without its description for debuggers";
    if (int_in_file(contents, address_of(contents, DESCRIPTION "TaggedSize")) != V8_WORD)
        return "was built with compressed pointers";
    return find_builtins(contents, layout) ? NULL : "was stripped of the symbols for its built-in code";
}

void *v8_layout_detect(struct module_contents *contents, char **problem)
{
    uint64_t major_address = address_of(contents, INTERNAL "7Version6major_E");
    if (!major_address)
        return NULL;
    int major = (uint8_t)int_in_file(contents, major_address);
    int minor = (uint8_t)int_in_file(contents, address_of(contents, INTERNAL "7Version6minor_E"));
    struct v8_layout layout = {.version = V8_VERSION(major, minor)};
    const char *obstacle = find_obstacle(contents, &layout);
    if (obstacle) {
        *problem = string_format("V8 %d.%d %s", major, minor, obstacle);
        return NULL;
    }
    add_undescribed(&layout);
    layout.exit_frame = find_exit_frame(contents, &layout);
    copy_table(contents, INTERNAL "11interpreter9Bytecodes14kBytecodeSizesE", 1, &layout.bytecode_sizes);
    if (layout.version >= V8_VERSION(12, 4))
        copy_table(contents,
                   "_ZZN2v88internal29TranslationOpcodeOperandCountENS0_17TranslationOpcodeEE6counts",
                   sizeof(int32_t), &layout.operand_counts);
    add_functions(contents, &layout);
    return memcpy(memory_zeroed(1, sizeof layout), &layout, sizeof layout);
}

void v8_layout_free(void *self)
{
    struct v8_layout *layout = self;
    array_free(&layout->bytecode_sizes);
    array_free(&layout->operand_counts);
    array_free(&layout->functions);
    free(layout);
}

enum v8_native v8_native_at(const struct v8_layout *layout, uint64_t address)
{
    if (address >= layout->builtins_start && address < layout->builtins_end)
        return V8_BUILTIN;
    const struct span *function = spans_find(&layout->functions, address);
    return function ? (enum v8_native)function->value : V8_UNNAMED;
}
