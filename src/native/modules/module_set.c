#include "symbols/module_set.h"

#include "base/error.h"
#include "base/intern.h"
#include "base/map.h"
#include "symbols/mapped_file.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    COPY_BUDGET_BYTES = 256 << 20
};

struct module_set {
    pthread_mutex_t lock; /* guards `modules`, and so hands finished modules to other threads */
    ARRAY(struct module *) modules;

    struct intern keys;
    struct map id_by_key;
    process_roots roots;
    const struct module *vdso;
    size_t copy_budget_bytes;
};

struct module_set *module_set_new(void)
{
    struct module_set *set = memory_zeroed(1, sizeof *set);
    pthread_mutex_init(&set->lock, NULL);
    set->copy_budget_bytes = COPY_BUDGET_BYTES;
    return set;
}

void module_set_free(struct module_set *set)
{
    if (!set)
        return;
    array_each (module, &set->modules)
        module_free(*module);
    array_free(&set->modules);
    intern_free(&set->keys);
    map_free(&set->id_by_key);
    process_roots_free(&set->roots);
    pthread_mutex_destroy(&set->lock);
    free(set);
}

const struct module *module_set_get(struct module_set *set, uint32_t id)
{
    pthread_mutex_lock(&set->lock);
    const struct module *module = id && id <= set->modules.count ? set->modules.items[id - 1] : NULL;
    pthread_mutex_unlock(&set->lock);
    return module;
}

static const struct module *publish(struct module_set *set, struct module *module)
{
    if (!module)
        return NULL;
    pthread_mutex_lock(&set->lock);
    module->id = (uint32_t)set->modules.count + 1;
    array_push(&set->modules, module);
    pthread_mutex_unlock(&set->lock);
    return module;
}

static const struct module *recall(struct module_set *set, uint32_t key)
{
    return module_set_get(set, map_get(&set->id_by_key, key));
}

static const struct module *add_file(struct module_set *set, int fd, const char *path,
                                     const struct process_root *root)
{
    struct stat file;
    if (fstat(fd, &file))
        return NULL;
    /* The inode alone is not enough: files are overwritten in place, and inode numbers are reused. */
    const uint64_t identity[] = {file.st_dev, file.st_ino, (uint64_t)file.st_size,
                                 (uint64_t)file.st_mtim.tv_sec, (uint64_t)file.st_mtim.tv_nsec};
    uint32_t key = intern_bytes(&set->keys, identity, sizeof identity);
    const struct module *module = recall(set, key);
    if (!module)
        module = publish(set, module_from_file(fd, path, root, &set->copy_budget_bytes));
    if (module)
        map_put(&set->id_by_key, key, module->id);
    return module;
}

int module_set_open(struct module_set *set, const char *path, uint32_t *out_id)
{
    /* The kernel reports resolved paths, and .gnu_debuglink is relative to the real folder. */
    char *real_path = realpath(path, NULL);
    if (!real_path) {
        int cause = errno;
        return fail(-cause, "cannot open %s: %s", path, strerror(cause));
    }
    int fd = process_root_open(NULL, real_path, 0);
    const struct module *module = fd >= 0 ? add_file(set, fd, real_path, NULL) : NULL;
    free(real_path);
    if (fd >= 0)
        close(fd);
    else if (fd != -EINVAL)
        return fail(fd, "cannot open %s: %s", path, strerror(-fd));
    if (!module)
        return fail(-ENOEXEC, "%s is not an ELF program or library", path);
    *out_id = module->id;
    return 0;
}

void module_set_find_root(struct module_set *set, pid_t pid, const struct process_root **root)
{
    process_roots_find(&set->roots, pid, root);
}

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static bool is_anonymous(const char *path)
{
    static const char *const prefixes[] = {"//anon",    "[anon",          "[heap]", "[stack",
                                           "/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (starts_with(path, prefixes[i]))
            return true;
    return !path[0];
}

static const struct module *vdso_for(struct module_set *set, const struct mapping *mapping)
{
    /* A 32-bit process has another vDSO than a 64-bit one. */
    if ((mapping->start > UINT32_MAX) != (UINTPTR_MAX > UINT32_MAX))
        return NULL;
    if (!set->vdso)
        set->vdso = publish(set, module_from_own_vdso());
    return set->vdso;
}

static uint32_t reported_key(struct module_set *set, const struct mapping *mapping, const char *path)
{
    const uint64_t identity[] = {mapping->device_major, mapping->device_minor, mapping->inode,
                                 intern_string(&set->keys, path)};
    return intern_bytes(&set->keys, identity, sizeof identity);
}

const struct module *module_set_add_mapped(struct module_set *set, pid_t pid, const struct process_root *root,
                                           const struct mapping *mapping)
{
    if (is_anonymous(mapping->path))
        return NULL;
    if (!strcmp(mapping->path, "[vdso]") && vdso_for(set, mapping))
        return set->vdso;

    char *path = mapped_file_path(mapping);
    uint32_t key = reported_key(set, mapping, path);
    int fd = path[0] == '/' ? mapped_file_open(pid, root, mapping) : -1;
    const struct module *module;
    if (fd >= 0) {
        module = add_file(set, fd, path, root);
        close(fd);
    } else {
        module = recall(set, key); /* another process may have shown it to us in time */
        if (!module && !starts_with(path, "/memfd:"))
            module = publish(set, module_new(MODULE_UNREADABLE, path, root));
    }
    if (module)
        map_put(&set->id_by_key, key, module->id);
    free(path);
    return module;
}

/* A JIT names its map after the id it has in its own namespace, which is the last one on the NSpid line. */
static void read_process_status(pid_t pid, struct module *module)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    FILE *status = fopen(line, "re");
    if (!status)
        return;
    while (fgets(line, sizeof line, status)) {
        const char *last_field = strrchr(line, '\t');
        if (last_field && starts_with(line, "NSpid:"))
            module->inner_pid = (pid_t)strtol(last_field, NULL, 10);
        else if (last_field && starts_with(line, "Uid:"))
            module->owner = (uid_t)strtoul(last_field, NULL, 10);
    }
    fclose(status);
}

const struct module *module_set_add_jit(struct module_set *set, pid_t pid, const struct process_root *root,
                                        const struct module *forked_from)
{
    struct module *module = module_new(MODULE_JIT, "[jit]", root);
    module->inner_pid = pid;
    module->owner = geteuid();
    module->forked_from = forked_from;
    read_process_status(pid, module);
    return publish(set, module);
}
