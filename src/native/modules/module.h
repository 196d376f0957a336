/* One file of code, or one process's JIT code. Its fields never change once a module set has published it. */
#ifndef JUDDER_SYMBOLS_MODULE_H
#define JUDDER_SYMBOLS_MODULE_H

#include "symbols/process_root.h"

#include <gelf.h>

enum module_kind {
    MODULE_ELF,
    MODULE_UNREADABLE, /* deleted, replaced or forbidden before we could open it */
    MODULE_JIT,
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
    bool executable;
};

struct module {
    uint32_t id;
    enum module_kind kind;
    char *path;       /* as the process sees it; "[vdso]" and "[jit]" have no file */
    const char *name; /* the path's last part */
    bool is_program;  /* rather than a library */
    bool is_system;   /* the vDSO, or a library of the distribution or the language's runtime */
    const struct process_root *root;

    /* MODULE_ELF */
    Elf *elf[MODULE_USER_COUNT];
    ARRAY(struct module_segment) segments;
    const uint8_t *image;
    size_t image_bytes;
    uint64_t entry_point;
    uint64_t fingerprint;
    bool is_x86_64, is_static;
    bool is_copy; /* the image no longer depends on the file */

    /* MODULE_JIT */
    pid_t inner_pid; /* as the process knows itself */
    uid_t owner;
    const struct module *forked_from;
};

struct module *module_new(enum module_kind kind, const char *path, const struct process_root *root);
void module_free(struct module *module);

/* These return NULL for anything but an ELF program or library. A small library outside the system's folders
 * is copied, at the cost of `*copy_budget_bytes`, because hot reloading overwrites such files in place. */
struct module *module_from_file(int fd, const char *path, const struct process_root *root,
                                size_t *copy_budget_bytes);
struct module *module_from_own_vdso(void);

/* Whether this is an ELF module whose file has not been cut or overwritten. Ask before using a handle:
 * reading a mapped file past its new end raises SIGBUS. */
bool module_is_readable(const struct module *module);

/* The file's bytes from `address` to the end of its segment, or NULL. */
const uint8_t *module_bytes_at(const struct module *module, uint64_t address, size_t *available);

/* The segment that holds an address, zero-filled part included, or NULL. */
const struct module_segment *module_segment_at(const struct module *module, uint64_t address);

#endif
