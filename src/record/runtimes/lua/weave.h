/* Puts Lua's functions in the place of its interpreter's frames and its traces'. */
#ifndef JUDDER_RECORD_RUNTIMES_LUA_WEAVE_H
#define JUDDER_RECORD_RUNTIMES_LUA_WEAVE_H

#include "record/runtimes/lua/vm.h"

/* It changes the reading, which may have no states. */
enum weave_result lua_weave(struct lua_program *program, struct lua_reading *reading,
                            struct weaving *weaving);

#endif
