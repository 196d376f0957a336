#include "record/runtimes/lua/global_names.h"

#include "record/runtimes/lua/values.h"

#include <time.h>

enum {
    MOST_READS = 20000, /* of tables and closures, in one listing */
    REST_FACTOR = 100,  /* listing may take one part in this of the time */
};

#define BURST_NS (50 * MILLISECOND_NS)

struct listing {
    struct global_names *names;
    const struct lua_program *program;
    struct map tables;
    size_t reads;
};

static uint64_t key_of(struct lua_callee callee)
{
    return callee.key << 1 | callee.is_c;
}

static void add_functions(struct listing *listing, const lua_fields *fields, uint64_t table,
                          uint64_t table_key)
{
    struct global_names *names = listing->names;
    array_each (field, fields) {
        if (field->value.type == LUA_CLOSURE && listing->reads++ > MOST_READS)
            return;
        struct lua_callee callee = lua_value_callee(listing->program, field->value);
        uint32_t known = map_get(&names->by_callee, key_of(callee));
        if (known) {
            struct global_name *name = &names->all.items[known - 1];
            name->has_rival |= !name->table_key == !table_key;
        } else if (callee.key) {
            array_push(&names->all, (struct global_name){table, table_key, .key = field->key});
            map_put(&names->by_callee, key_of(callee), (uint32_t)names->all.count);
        }
    }
}

static void add_tables(struct listing *listing, const lua_fields *tables)
{
    lua_fields fields = {0};
    array_each (table, tables) {
        if (table->value.type != LUA_TABLE || map_get(&listing->tables, table->value.address) ||
            listing->reads++ > MOST_READS)
            continue;
        map_put(&listing->tables, table->value.address, 1);
        fields.count = 0;
        listing->program->vm->read_fields(listing->program, table->value.address, &fields);
        listing->reads += fields.count / 64;
        add_functions(listing, &fields, table->value.address, table->key);
    }
    array_free(&fields);
}

/* Time that a busy machine takes from the thread must not count. */
static int64_t own_cpu_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * SECOND_NS + time.tv_nsec;
}

static void list(struct global_names *names, const struct lua_program *program, uint64_t globals)
{
    int64_t start_ns = monotonic_ns();
    names->budget = (struct time_budget){BURST_NS, REST_FACTOR, names->budget.repaid_ns};
    if (time_budget_opens_ns(&names->budget) > start_ns)
        return;
    int64_t cpu_ns = own_cpu_ns();
    global_names_free(names);
    struct listing listing = {names, .program = program};
    lua_fields fields = {0}, modules = {0};
    program->vm->read_fields(program, globals, &fields);
    map_put(&listing.tables, globals, 1);
    add_functions(&listing, &fields, globals, 0);
    struct lua_value package = lua_table_named(program, (struct lua_value){LUA_TABLE, globals}, "package");
    struct lua_value loaded = lua_table_named(program, package, "loaded");
    if (loaded.type == LUA_TABLE)
        program->vm->read_fields(program, loaded.address, &modules);
    add_tables(&listing, &modules);
    add_tables(&listing, &fields);
    array_free(&fields);
    array_free(&modules);
    map_free(&listing.tables);
    names->globals = globals;
    names->listed_ns = start_ns;
    time_budget_spend(&names->budget, start_ns, own_cpu_ns() - cpu_ns);
}

static const struct global_name *find(const struct global_names *names, const struct lua_program *program,
                                      struct lua_callee callee)
{
    uint32_t known = map_get(&names->by_callee, key_of(callee));
    const struct global_name *name = known ? &names->all.items[known - 1] : NULL;
    if (!name)
        return NULL;
    struct lua_value now = lua_field_of(program, (struct lua_value){LUA_TABLE, name->table}, name->key);
    return key_of(lua_value_callee(program, now)) == key_of(callee) ? name : NULL;
}

char *global_names_find(struct global_names *names, const struct lua_program *program, uint64_t globals,
                        struct lua_callee callee, bool takes_any)
{
    const struct global_name *name = find(names, program, callee);
    if (!name && (globals != names->globals || names->listed_ns <= program->time_ns)) {
        list(names, program, globals);
        name = find(names, program, callee);
    }
    char table[LUA_TEXT_BYTES], key[LUA_TEXT_BYTES];
    if (!name || (name->has_rival && !takes_any) ||
        !lua_read_text(program->tid, program->vm->text_of(program, program->tid, name->key), key))
        return NULL;
    if (!name->table_key ||
        !lua_read_text(program->tid, program->vm->text_of(program, program->tid, name->table_key), table))
        return string_copy(key);
    return string_format("%s.%s", table, key);
}

void global_names_free(struct global_names *names)
{
    array_free(&names->all);
    map_free(&names->by_callee);
}
