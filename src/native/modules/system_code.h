/* Tells code that comes with the system or the language from the program's own. */
#ifndef JUDDER_NATIVE_MODULES_SYSTEM_CODE_H
#define JUDDER_NATIVE_MODULES_SYSTEM_CODE_H

#include <stdbool.h>

/* The library of Wine's Unix side that loads and calls everything else. */
#define WINES_CORE "ntdll.so"

bool is_system_library(const char *path);
bool is_windows_library(const char *path);
bool is_system_source(const char *path);

/* The probe and the hooks are no part of the program's own code, wherever judder is installed. */
bool is_judders_own(const char *module_name, const char *source_path);

/* Takes a demangled name. The language matters because a C++ program may have a namespace `core`. */
bool is_system_function(const char *name, bool is_rust);

/* For a function of Go: whether it belongs to the runtime or the standard library. */
bool is_go_library_function(const char *name);

/* Whether the name is one that C keeps for its library: all there is to go by in a static program. */
bool is_reserved_name(const char *name);

#endif
