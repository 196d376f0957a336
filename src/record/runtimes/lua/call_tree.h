/* Gathers the stacks that have been read and checked. A short function has mostly returned when its stack is
 * read, and then the tree tells its callers. */
#ifndef JUDDER_RECORD_RUNTIMES_LUA_CALL_TREE_H
#define JUDDER_RECORD_RUNTIMES_LUA_CALL_TREE_H

#include "record/runtimes/lua/vm.h"

struct path_step {
    struct lua_step step;
    bool is_entry; /* native code called it */
};

/* From a state's first function on. */
typedef ARRAY(struct path_step) lua_path;

struct call_tree *call_tree_new(void);
void call_tree_free(struct call_tree *tree);
size_t call_tree_count(const struct call_tree *tree);

/* Checks a state's linked levels, and adds those that stand. Call it before the rest. */
void call_tree_add(struct lua_program *program, const struct lua_reading *reading, struct lua_state *state);

/* These fill the path, and the first returns the node at its end, or 0 if that is not known. */
uint32_t call_tree_find(struct lua_program *program, const struct lua_reading *reading,
                        const struct lua_anchor *anchor, lua_path *path);
void call_tree_path_to(const struct lua_level *level, lua_path *path);

/* The last Lua function that leads to the top and has been there for many readings, or NULL. */
const struct lua_level *call_tree_steady_level(const struct call_tree *tree, const struct lua_state *state);

/* The pc after the only place at which the node has called that function, or 0. */
uint64_t call_tree_site(const struct call_tree *tree, uint32_t node, const struct lua_function *callee);

#endif
