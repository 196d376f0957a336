/* Reads the plain cases of Microsoft's C++ name mangling. */
#ifndef JUDDER_NATIVE_NAMES_MSVC_NAME_H
#define JUDDER_NATIVE_NAMES_MSVC_NAME_H

/* A new string with the qualified name. One with a template or an operator is left as it is. */
char *msvc_display_name(const char *symbol);

#endif
