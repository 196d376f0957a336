/* What the importers of sampled machine code have in common. */
#ifndef JUDDER_IMPORT_CORE_NATIVE_H
#define JUDDER_IMPORT_CORE_NATIVE_H

#include "import/core/builder.h"

/* Puts the site in the program or library at that path, and returns whether that is the system's. */
bool native_set_module(struct builder *builder, struct site *site, struct chars module_path);

struct located_function native_function(struct builder *builder, struct site site, struct chars module_path);

/* The string that stands for a function without a name. */
uint32_t native_address_name(struct builder *builder, uint64_t address);

/* Takes up to 16 hexadecimal digits, with or without 0x. */
bool native_parse_address(struct chars text, uint64_t *out);

/* Takes FILE:LINE into the site. */
bool native_parse_position(struct builder *builder, struct chars text, struct site *site);

/* Takes a last part such as " (a (b))" off the text, and returns what is inside, or nothing, at NULL. */
struct chars native_take_parenthesis(struct chars *text);

#endif
