/* From what linkers call a function to what people call it. */
#ifndef JUDDER_NATIVE_NAMES_SYMBOL_NAME_H
#define JUDDER_NATIVE_NAMES_SYMBOL_NAME_H

#include <stdbool.h>
#include <stddef.h>

/* The length of a symbol without its version ("@GLIBC_2.2.5") and clone suffixes (".constprop.0.cold"). */
size_t symbol_stem_length(const char *symbol);

/* Whether it is a piece split off a function, which calls of the function do not enter by. */
bool symbol_is_fragment(const char *symbol);

/* Whether the compiler made it only to pass a call on. */
bool symbol_is_thunk(const char *symbol);

bool symbol_is_rust(const char *symbol);

/* These return new strings. The name is qualified, without parameters, return type, hash or ABI tags. */
char *symbol_display_name(const char *symbol);
char *symbol_name_with_parameters(const char *symbol);

#endif
