/* One file of code, or one process's JIT code. Once a module set has published it, only `is_disowned` and the
 * insides of `perf_map` and `places` change. */
#ifndef JUDDER_NATIVE_MODULES_MODULE_H
#define JUDDER_NATIVE_MODULES_MODULE_H

#include "base/bytes.h"
#include "native/modules/go_table.h"
#include "native/modules/perf_map.h"
#include "native/modules/script_places.h"
#include "native/pe/pe_mapping.h"
#include "wire/module_header.h"

#include <gelf.h>
#include <pthread.h>

enum module_kind {
    MODULE_ELF,
    MODULE_PE,         /* Windows code under Wine; its libelf handles show only its DWARF */
    MODULE_UNREADABLE, /* neither its file nor the process's copy could be read in time */
    MODULE_JIT,
    MODULE_SCRIPTS, /* all those of one language; no process maps it */
};

/* A libelf handle serves one thread, and can be made only while the file is open. So each user gets its own
 * at the start. */
enum module_user {
    MODULE_FOR_UNWINDER,
    MODULE_FOR_SYMBOLIZER,
    MODULE_FOR_FINDER,
    MODULE_USER_COUNT
};

struct module_segment {
    uint64_t address, memory_bytes, file_offset, file_bytes;
    bool executable, writable;
};

struct module {
    uint32_t id;
    enum module_kind kind;
    char *path;       /* as the process sees it; "[vdso]" and "[jit]" have no file */
    const char *name; /* the path's last part */
    bool is_program;  /* rather than a library */
    bool is_system;   /* the vDSO, or a library of the distribution or the language's runtime */
    const struct process_root *root;

    /* MODULE_ELF and MODULE_PE */
    Elf *elf[MODULE_USER_COUNT];
    pthread_mutex_t unwinders_lock;
    ARRAY(struct module_segment) segments;
    const uint8_t *image;
    size_t image_bytes;
    uint64_t entry_point;
    struct go_table go;
    uint64_t fingerprint;
    uint8_t header[WIRE_HEADER_BYTES];
    uint32_t header_hash;
    int64_t written_ns;
    dev_t device;
    bool is_x86_64, is_static, is_loaded_by_musl;
    bool is_copy;            /* the image no longer depends on the file */
    Elf *original;           /* of a copied file; while that is mapped, no other file gets its inode */
    uint8_t *loaded_image;   /* if it was copied from a process's memory */
    atomic_bool is_disowned; /* that memory turned out to hold later code than was asked for */

    struct pe_mapping *pe;        /* MODULE_PE */
    struct perf_map *perf_map;    /* MODULE_JIT */
    struct script_places *places; /* MODULE_SCRIPTS */
};

struct module *module_new(enum module_kind kind, const char *path, const struct process_root *root);
void module_free(struct module *module);

/* These return NULL for anything but a program or library. A small ELF library outside the system's folders
 * is copied, at the cost of `*copy_budget_bytes`, because hot reloading overwrites such files in place. */
struct module *module_from_file(int fd, const char *path, const struct process_root *root,
                                size_t *copy_budget_bytes);
struct module *module_from_own_vdso(void);

/* Takes over the image. `header` is its start as it was in memory. */
struct module *module_from_loaded_image(byte_array image, const void *header, const char *path,
                                        const struct process_root *root);

/* Whether the module keeps its file's inode from being used again, and that file still holds the same. */
bool module_holds_file(const struct module *module);

/* Whether this is an ELF or PE module whose file has not been cut or overwritten. Ask before using a handle:
 * reading a mapped file past its new end raises SIGBUS. */
bool module_is_readable(const struct module *module);

/* Unwinders share their handle, which they need only to fill their caches. Loans do not nest. */
Elf *module_borrow_elf(const struct module *module);
void module_return_elf(const struct module *module);

/* The file's bytes from `address` to the end of its segment, or NULL. */
const uint8_t *module_bytes_at(const struct module *module, uint64_t address, size_t *available);

/* The segment that holds an address, zero-filled part included, or NULL. */
const struct module_segment *module_segment_at(const struct module *module, uint64_t address);

#endif
