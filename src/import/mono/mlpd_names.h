/* The names in a log of Mono's, which may stand after their first use. So they are all gathered first. */
#ifndef JUDDER_IMPORT_MONO_MLPD_NAMES_H
#define JUDDER_IMPORT_MONO_MLPD_NAMES_H

#include "import/mono/mono_profile.h"

/* A compiled method, a native function or a stub of the runtime. */
struct mlpd_code {
    uint64_t address, bytes; /* no bytes: unknown */
    struct chars name;
    bool is_managed;
    uint32_t site; /* made at first use */
};

/* Zeroed but for `mono`, it is ready. */
struct mlpd_names {
    struct mono_profile *mono;
    ARRAY(struct mlpd_code) code;
    u32_array by_address[2]; /* by whether it is managed */
    struct map methods;      /* numbers in `code` */
    struct map images;       /* strings */
    struct map classes;      /* strings */
    struct map vtables;      /* numbers in `pointers`, of classes */
    struct map class_images; /* likewise of images, by the string of a class's outermost name */
    ARRAY(uint64_t) pointers;
};

void mlpd_name_class(struct mlpd_names *names, uint64_t id, uint64_t image, struct chars name);
void mlpd_name_image(struct mlpd_names *names, uint64_t id, struct chars path);
void mlpd_name_vtable(struct mlpd_names *names, uint64_t id, uint64_t class_id);

/* `method` is 0 for native code. */
void mlpd_name_code(struct mlpd_names *names, uint64_t method, struct mlpd_code code);

/* Call it between gathering and use. */
void mlpd_names_sort(struct mlpd_names *names);

/* A string, and two sites. */
uint32_t mlpd_type(struct mlpd_names *names, uint64_t vtable);
uint32_t mlpd_method(struct mlpd_names *names, uint64_t method);
uint32_t mlpd_code_at(struct mlpd_names *names, uint64_t address);

void mlpd_names_free(struct mlpd_names *names);

#endif
