#include "native/names/die_name.h"

#include "base/memory.h"
#include "native/names/die_walk.h"
#include "native/names/symbol_name.h"

#include <dwarf.h>

enum {
    MAX_REFERENCES = 16 /* damaged references can form a loop */
};

static const char *string_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

Dwarf_Die die_declaration(Dwarf_Die *function)
{
    Dwarf_Die die = *function, next;
    Dwarf_Attribute link;
    for (int i = 0; i < MAX_REFERENCES; i++) {
        if (!dwarf_attr(&die, DW_AT_abstract_origin, &link) && !dwarf_attr(&die, DW_AT_specification, &link))
            break;
        if (!dwarf_formref_die(&link, &next))
            break;
        die = next;
    }
    return die;
}

const char *die_linkage_name(Dwarf_Die *function)
{
    const char *name = string_attribute(function, DW_AT_linkage_name);
    if (!name)
        name = string_attribute(function, DW_AT_MIPS_linkage_name);
    /* In C it is only the assembler's name, such as glibc's __GI___read. */
    return name && (!strncmp(name, "_Z", 2) || !strncmp(name, "_R", 2)) ? name : NULL;
}

static bool has_scopes(Dwarf_Die *die)
{
    Dwarf_Die unit;
    int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;
    return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
           language != DW_LANG_C11;
}

/* Frees `name`. */
static char *qualify(const char *scope, char *name)
{
    char *qualified = string_format("%s::%s", scope, name);
    free(name);
    return qualified;
}

static const char *scope_name(Dwarf_Die *scope, const char *member)
{
    const char *name = dwarf_diename(scope);
    if (name)
        return name;
    if (dwarf_tag(scope) == DW_TAG_namespace)
        return "(anonymous namespace)";
    return strncmp(member, "operator()", strlen("operator()")) ? "{unnamed type}" : "{lambda}";
}

/* gcc gives no mangled name to what has internal linkage, lambdas included, so spell out its ancestors. */
static char *add_scopes(Dwarf_Die die, char *name)
{
    struct die_walk walk;
    for (int i = 0; i < MAX_REFERENCES && has_scopes(&die) && die_walk_to(&walk, &die); i++) {
        Dwarf_Die *scope = &walk.path[walk.depth - 1];
        while (scope > walk.path && dwarf_tag(scope) == DW_TAG_lexical_block)
            scope--;
        if (scope == walk.path)
            break;
        const char *mangled = dwarf_tag(scope) == DW_TAG_subprogram ? die_linkage_name(scope) : NULL;
        if (mangled) {
            char *outer = symbol_display_name(mangled);
            name = qualify(outer, name);
            free(outer);
            break;
        }
        name = qualify(scope_name(scope, name), name);
        die = die_declaration(scope);
    }
    return name;
}

char *die_display_name(Dwarf_Die *function)
{
    const char *mangled = die_linkage_name(function);
    if (mangled)
        return symbol_display_name(mangled);
    const char *name = dwarf_diename(function);
    return name ? add_scopes(die_declaration(function), symbol_display_name(name)) : NULL;
}

/* clang reaches the C++ headers as /usr/bin/../lib/gcc/x86_64-linux-gnu/12/../../../../include. */
static void remove_dots(char *path)
{
    char *out = path;
    for (const char *in = path; *in;) {
        size_t length = 1 + strcspn(in + 1, "/"); /* a slash and what follows it */
        if (length == 3 && !memcmp(in, "/..", 3)) {
            while (out > path && *--out != '/')
                continue;
        } else if (length > 2 || (length == 2 && in[1] != '.')) {
            memmove(out, in, length);
            out += length;
        }
        in += length;
    }
    *out = '\0';
}

char *unit_source_path(Dwarf_Die *unit, const char *path)
{
    if (!path)
        return NULL;
    const char *folder = path[0] == '/' ? NULL : string_attribute(unit, DW_AT_comp_dir);
    char *full = folder && folder[0] == '/' ? string_format("%s/%s", folder, path) : string_copy(path);
    if (full[0] == '/')
        remove_dots(full);
    return full;
}

char *die_file(Dwarf_Die *die, unsigned attribute)
{
    /* The index is into the table of the unit that holds the attribute, which after LTO is another one. */
    Dwarf_Attribute found;
    Dwarf_Word index;
    Dwarf_Die unit;
    Dwarf_Files *files;
    size_t count;
    if (dwarf_formudata(dwarf_attr_integrate(die, attribute, &found), &index) ||
        !dwarf_cu_die(found.cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL) ||
        dwarf_getsrcfiles(&unit, &files, &count) || index >= count)
        return NULL;
    return unit_source_path(&unit, dwarf_filesrc(files, index, NULL, NULL));
}
