#include "import/core/native.h"

#include "import/core/numbers.h"
#include "native/modules/system_code.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

bool native_set_module(struct builder *builder, struct site *site, struct chars module_path)
{
    char path[PATH_MAX];
    size_t length = MIN(module_path.length, sizeof path - 1);
    memcpy(path, length ? module_path.at : "", length);
    path[length] = '\0';
    site->category = builder_string(builder, chars_of(basename(path)));
    return chars_start_with(module_path, "[kernel") || is_system_library(path);
}

struct located_function native_function(struct builder *builder, struct site site, struct chars module_path)
{
    bool is_system = native_set_module(builder, &site, module_path);
    return (struct located_function){builder_site(builder, site), .is_system = is_system};
}

uint32_t native_address_name(struct builder *builder, uint64_t address)
{
    char name[24];
    snprintf(name, sizeof name, "0x%" PRIx64, address);
    return builder_string(builder, chars_of(name));
}

bool native_parse_address(struct chars text, uint64_t *out)
{
    size_t first = chars_start_with(text, "0x") ? 2 : 0;
    *out = 0;
    for (size_t at = first; at < text.length; at++) {
        unsigned char digit = (unsigned char)text.at[at];
        if (!isxdigit(digit))
            return false;
        *out = *out << 4 | (uint64_t)(digit <= '9' ? digit - '0' : (digit | ' ') - 'a' + 10);
    }
    return text.length > first && text.length - first <= 16;
}

bool native_parse_position(struct builder *builder, struct chars text, struct site *site)
{
    const char *colon = text.length ? memrchr(text.at, ':', text.length) : NULL;
    int64_t line;
    if (!colon ||
        !number_whole((struct chars){colon + 1, (size_t)(text.at + text.length - colon - 1)}, &line))
        return false;
    struct chars file = {text.at, (size_t)(colon - text.at)};
    site->file = chars_are(file, "??") ? 0 : builder_string(builder, file);
    site->line = line > 0 ? (uint32_t)line : 0;
    return true;
}

struct chars native_take_parenthesis(struct chars *text)
{
    if (!text->length || text->at[text->length - 1] != ')')
        return (struct chars){0};
    size_t at = text->length - 1, depth = 1;
    while (at && depth) {
        at--;
        depth += text->at[at] == ')';
        depth -= text->at[at] == '(';
    }
    if (depth || (at && !is_blank(text->at[at - 1])))
        return (struct chars){0};
    struct chars inside = {text->at + at + 1, text->length - at - 2};
    *text = chars_trim((struct chars){text->at, at});
    return inside;
}
