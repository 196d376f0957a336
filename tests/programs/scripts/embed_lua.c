/* Embeds Lua, and calls a script's `update` until its input ends. The script calls back into `host_sleep`. */
#ifdef WITH_LUAJIT
#include <luajit-2.1/lauxlib.h>
#include <luajit-2.1/lualib.h>
#else
#include <lua5.4/lauxlib.h>
#include <lua5.4/lualib.h>
#endif
#include <poll.h>
#include <unistd.h>

static int host_sleep(lua_State *state)
{
    usleep((useconds_t)luaL_checknumber(state, 1));
    return 0;
}

int main(int count, char **arguments)
{
    lua_State *state = luaL_newstate();
    luaL_openlibs(state);
    lua_register(state, "host_sleep", host_sleep);
    if (count != 2 || luaL_dofile(state, arguments[1]))
        return 1;
    while (!poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0)) {
        lua_getglobal(state, "update");
        if (lua_pcall(state, 0, 0, 0))
            return 1;
    }
    lua_close(state);
    return 0;
}
