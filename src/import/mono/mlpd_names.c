#include "import/mono/mlpd_names.h"

enum {
    /* Mono names native code by the start of each piece of this size in which it took a sample. */
    NATIVE_PIECE_BYTES = 512
};

static uint32_t keep_pointer(struct mlpd_names *names, uint64_t pointer)
{
    array_push(&names->pointers, pointer);
    return (uint32_t)names->pointers.count;
}

static uint32_t string_behind(const struct mlpd_names *names, const struct map *strings,
                              uint32_t pointer_number)
{
    return pointer_number ? map_get(strings, names->pointers.items[pointer_number - 1]) : 0;
}

/* A method does not say which class it is in, but its name does. The two spell nested and generic classes
 * apart. */
static uint32_t outermost_class(struct mlpd_names *names, struct chars name)
{
    return builder_string(names->mono->builder, (struct chars){name.at, strcspn(name.at, "`</:")});
}

static void put_string(struct mlpd_names *names, struct map *strings, uint64_t id, struct chars text)
{
    uint32_t string = builder_string(names->mono->builder, text);
    if (string)
        map_put(strings, id, string);
}

void mlpd_name_class(struct mlpd_names *names, uint64_t id, uint64_t image, struct chars name)
{
    put_string(names, &names->classes, id, name);
    map_put(&names->class_images, outermost_class(names, name), keep_pointer(names, image));
}

void mlpd_name_image(struct mlpd_names *names, uint64_t id, struct chars path)
{
    put_string(names, &names->images, id, chars_of(basename(path.at)));
}

void mlpd_name_vtable(struct mlpd_names *names, uint64_t id, uint64_t class_id)
{
    map_put(&names->vtables, id, keep_pointer(names, class_id));
}

void mlpd_name_code(struct mlpd_names *names, uint64_t method, struct mlpd_code code)
{
    array_push(&names->by_address[code.is_managed], (uint32_t)names->code.count);
    array_push(&names->code, code);
    if (method)
        map_put(&names->methods, method, (uint32_t)names->code.count);
}

static int compare_addresses(const void *a, const void *b, void *code)
{
    const struct mlpd_code *all = code;
    return COMPARE(all[*(const uint32_t *)a].address, all[*(const uint32_t *)b].address);
}

void mlpd_names_sort(struct mlpd_names *names)
{
    for (u32_array *numbers = names->by_address; numbers < names->by_address + 2; numbers++)
        if (numbers->count)
            qsort_r(numbers->items, numbers->count, sizeof *numbers->items, compare_addresses,
                    names->code.items);
}

uint32_t mlpd_type(struct mlpd_names *names, uint64_t vtable)
{
    uint32_t name = string_behind(names, &names->classes, map_get(&names->vtables, vtable));
    return name ? name : mono_text(names->mono, "(unknown class)");
}

static uint32_t site_of(struct mlpd_names *names, struct mlpd_code *code)
{
    struct builder *builder = names->mono->builder;
    if (code->site)
        return code->site;
    uint32_t image = code->is_managed ? map_get(&names->class_images, outermost_class(names, code->name)) : 0;
    code->site =
        builder_site(builder, (struct site){builder_string(builder, code->name),
                                            .category = string_behind(names, &names->images, image)});
    if (chars_start_with(code->name, "(wrapper "))
        builder_hide(builder, code->site);
    return code->site;
}

static uint32_t stand_in(struct mlpd_names *names, const char *name)
{
    return builder_site(names->mono->builder, (struct site){.name = mono_text(names->mono, "%s", name)});
}

uint32_t mlpd_method(struct mlpd_names *names, uint64_t method)
{
    uint32_t number = map_get(&names->methods, method);
    return number ? site_of(names, &names->code.items[number - 1]) : stand_in(names, "(unknown method)");
}

static struct mlpd_code *find_code(const struct mlpd_names *names, bool is_managed, uint64_t address)
{
    const u32_array *numbers = &names->by_address[is_managed];
    size_t low = 0, high = numbers->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (names->code.items[numbers->items[middle]].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    struct mlpd_code *code = low ? &names->code.items[numbers->items[low - 1]] : NULL;
    return code && address - code->address < (code->bytes ? code->bytes : NATIVE_PIECE_BYTES) ? code : NULL;
}

/* Mono may give a piece inside a method a native symbol too, whose name is garbage. */
uint32_t mlpd_code_at(struct mlpd_names *names, uint64_t address)
{
    struct mlpd_code *code = find_code(names, true, address) ?: find_code(names, false, address);
    return code ? site_of(names, code) : stand_in(names, "[native code]");
}

void mlpd_names_free(struct mlpd_names *names)
{
    struct map *maps[] = {&names->methods, &names->images, &names->classes, &names->vtables,
                          &names->class_images};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_free(maps[i]);
    array_free(&names->code);
    array_free(&names->by_address[false]);
    array_free(&names->by_address[true]);
    array_free(&names->pointers);
}
