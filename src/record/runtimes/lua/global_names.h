/* Names a function as the globals and the loaded modules know it, such as "love.update". */
#ifndef JUDDER_RECORD_RUNTIMES_LUA_GLOBAL_NAMES_H
#define JUDDER_RECORD_RUNTIMES_LUA_GLOBAL_NAMES_H

#include "base/time_budget.h"
#include "record/runtimes/lua/vm.h"

struct global_name {
    uint64_t table, table_key, key; /* the second is 0 for a global */
    bool has_rival;                 /* another name is as short */
};

/* Zeroed, it is empty. */
struct global_names {
    ARRAY(struct global_name) all;
    struct map by_callee;
    uint64_t globals;
    int64_t listed_ns;
    struct time_budget budget;
};

/* A new string, or NULL. With several names it gives one only if `takes_any`. */
char *global_names_find(struct global_names *names, const struct lua_program *program, uint64_t globals,
                        struct lua_callee callee, bool takes_any);
void global_names_free(struct global_names *names);

#endif
