#include "native/modules/module_set.h"

#include "base/intern.h"
#include "base/map.h"
#include "native/modules/jump_stubs.h"
#include "native/modules/loaded_image.h"
#include "native/modules/mapped_file.h"
#include "os/memory_file.h"

#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    COPY_BUDGET_BYTES = 256 << 20,
    MAX_LOADED_IMAGE_BYTES = 64 << 20, /* copying holds up the thread that drains samples */
    UNREADABLE_HASH = 2,               /* those of headers are odd */
};

struct module_set {
    pthread_mutex_t lock; /* guards `modules`, and so hands finished modules to other threads */
    ARRAY(struct module *) modules;

    pthread_mutex_t adding; /* guards the rest */
    struct intern keys;
    struct map id_by_key;
    struct map jit_memfds; /* by key */
    process_roots roots;
    const struct module *vdso;
    size_t copy_budget_bytes;
};

struct module_set *module_set_new(void)
{
    struct module_set *set = memory_zeroed(1, sizeof *set);
    pthread_mutex_init(&set->lock, NULL);
    pthread_mutex_init(&set->adding, NULL);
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
    map_free(&set->jit_memfds);
    process_roots_free(&set->roots);
    pthread_mutex_destroy(&set->lock);
    pthread_mutex_destroy(&set->adding);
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

/* The inode alone is not enough, since files are overwritten in place. */
static uint32_t file_key(struct module_set *set, const struct stat *file)
{
    const uint64_t identity[] = {file->st_dev, file->st_ino, (uint64_t)file->st_size,
                                 (uint64_t)file->st_mtim.tv_sec, (uint64_t)file->st_mtim.tv_nsec};
    return intern_bytes(&set->keys, identity, sizeof identity);
}

/* With a hash of 0, it leads to the latest build. */
static uint32_t reported_key(struct module_set *set, const struct mapping *mapping, const char *path,
                             uint32_t header_hash)
{
    const uint64_t identity[] = {mapping->device_major, mapping->device_minor, mapping->inode,
                                 map_key(intern_string(&set->keys, path), header_hash)};
    return intern_bytes(&set->keys, identity, sizeof identity);
}

static const struct module *add_file(struct module_set *set, int fd, const char *path,
                                     const struct process_root *root)
{
    struct stat file;
    if (fstat(fd, &file))
        return NULL;
    uint32_t key = file_key(set, &file);
    const struct module *module = recall(set, key);
    if (!module || !module_holds_file(module))
        module = publish(set, module_from_file(fd, path, root, &set->copy_budget_bytes));
    if (module)
        map_put(&set->id_by_key, key, module->id);
    return module;
}

const struct module *module_set_add_path(struct module_set *set, const char *file, const char *path)
{
    int fd = process_root_open(NULL, file, 0);
    if (fd < 0)
        return NULL;
    pthread_mutex_lock(&set->adding);
    const struct module *module = add_file(set, fd, path, NULL);
    pthread_mutex_unlock(&set->adding);
    close(fd);
    return module;
}

pid_t module_set_find_root(struct module_set *set, pid_t pid, const struct process_root **root)
{
    pthread_mutex_lock(&set->adding);
    pid_t task = process_roots_find(&set->roots, pid, root) ? pid : procfs_live_thread(pid);
    if (task != pid)
        process_roots_find(&set->roots, task, root);
    pthread_mutex_unlock(&set->adding);
    return task;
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

static bool fits(const struct module *module, const struct mapping *mapping)
{
    return module && (!mapping->header_hash || module->header_hash == mapping->header_hash) &&
           (!mapping->time_ns || module->written_ns <= mapping->time_ns);
}

static bool is_current(struct module_set *set, const struct module *module, const struct process_root *root,
                       const struct mapping *mapping)
{
    struct stat file;
    if (mapping_is_deleted(mapping))
        return module_holds_file(module);
    /* Times alone would miss a library that was written twice in one tick. */
    return (!module->is_copy || module_holds_file(module)) && process_root_stat(root, mapping->path, &file) &&
           recall(set, file_key(set, &file)) == module;
}

const struct module *module_set_find_mapped(struct module_set *set, const struct process_root *root,
                                            const struct mapping *mapping)
{
    const struct module *module = NULL;
    pthread_mutex_lock(&set->adding);
    if (!strcmp(mapping->path, "[vdso]")) {
        module = vdso_for(set, mapping);
    } else if (mapping->inode) {
        char *path = mapping_file_path(mapping);
        module = recall(set, reported_key(set, mapping, path, mapping->header_hash));
        module = module && fits(module, mapping) && is_current(set, module, root, mapping) ? module : NULL;
        free(path);
    }
    pthread_mutex_unlock(&set->adding);
    return module;
}

static const struct module *recall_build(struct module_set *set, const struct mapping *mapping,
                                         const char *path, uint32_t header_hash)
{
    const struct module *module = recall(set, reported_key(set, mapping, path, header_hash));
    return module && module_is_readable(module) ? module : NULL;
}

/* Without privileges, this is the only way to a file that has no name and no descriptor. */
static const struct module *add_loaded(struct module_set *set, pid_t task, const struct process_root *root,
                                       const struct mapping *mapping, const char *path, bool *is_elf)
{
    int memory = memory_file_open(task);
    struct mapping_list list;
    mapping_list_read(task, &list);
    struct loaded_header header;
    enum image_finding finding = loaded_image_find(memory, &list, mapping, &header);
    uint32_t hash = finding == IMAGE_FOUND ? wire_header_hash(header.bytes) : 0;
    *is_elf = finding != IMAGE_NOT_ELF;
    const struct module *module = NULL;
    if (hash && (!mapping->header_hash || hash == mapping->header_hash)) {
        module = recall(set, reported_key(set, mapping, path, hash));
        if (!module || !module->loaded_image || !module_is_readable(module)) {
            byte_array image = loaded_image_copy(memory, &list, mapping, &header,
                                                 MIN(set->copy_budget_bytes, MAX_LOADED_IMAGE_BYTES));
            set->copy_budget_bytes -= MIN(image.count, set->copy_budget_bytes);
            module = publish(set, module_from_loaded_image(image, header.bytes, path, root));
        }
    }
    mapping_list_free(&list);
    memory_file_close(memory);
    return module;
}

/* Returns NULL if it is out of reach, and also clears `*is_elf` if it is something else. */
static const struct module *add_elf(struct module_set *set, pid_t task, const struct process_root *root,
                                    const struct mapping *mapping, const char *path, bool *is_elf)
{
    int fd = mapped_file_open(task, root, mapping);
    if (fd >= 0) {
        const struct module *module = add_file(set, fd, path, root);
        close(fd);
        *is_elf = module;
        return module;
    }
    /* Another process, or another report of this one, may have shown it to us in time. */
    const struct module *module = recall_build(set, mapping, path, mapping->header_hash);
    if (mapping->header_hash ? module != NULL : fits(module, mapping) && module_holds_file(module))
        return module;
    return add_loaded(set, task, root, mapping, path, is_elf);
}

static const struct module *add_mapped(struct module_set *set, pid_t task, const struct process_root *root,
                                       const struct mapping *mapping, const char *path)
{
    uint32_t key = reported_key(set, mapping, path, 0);
    if (map_get(&set->jit_memfds, key))
        return NULL;
    bool is_elf = true;
    const struct module *module =
        path[0] == '/' && !path_is_jump_stub(path) ? add_elf(set, task, root, mapping, path, &is_elf) : NULL;
    if (!is_elf) {
        /* A JIT may map pieces of its memfd thousands of times. */
        if (!strncmp(path, "/memfd:", strlen("/memfd:")))
            map_put(&set->jit_memfds, key, 1);
        return NULL;
    }
    if (module) {
        map_put(&set->id_by_key, key, module->id);
        map_put(&set->id_by_key, reported_key(set, mapping, path, module->header_hash), module->id);
        return module;
    }
    key = reported_key(set, mapping, path, UNREADABLE_HASH);
    if (!recall(set, key))
        map_put(&set->id_by_key, key, publish(set, module_new(MODULE_UNREADABLE, path, root))->id);
    return recall(set, key);
}

const struct module *module_set_add_mapped(struct module_set *set, pid_t task,
                                           const struct process_root *root, const struct mapping *mapping)
{
    if (mapping_is_anonymous(mapping))
        return NULL;
    const struct module *module = module_set_find_mapped(set, root, mapping);
    if (module)
        return module;
    char *path = mapping_file_path(mapping);
    pthread_mutex_lock(&set->adding);
    module = add_mapped(set, task, root, mapping, path);
    pthread_mutex_unlock(&set->adding);
    free(path);
    return module;
}

const struct module *module_set_add_jit(struct module_set *set, pid_t pid, const struct process_root *root,
                                        const struct module *forked_from)
{
    struct module *module = module_new(MODULE_JIT, "[jit]", root);
    module->perf_map = perf_map_new(pid, root, forked_from ? forked_from->perf_map : NULL);
    return publish(set, module);
}

const struct module *module_set_add_scripts(struct module_set *set, const char *language)
{
    struct module *module = module_new(MODULE_SCRIPTS, language, NULL);
    module->places = script_places_new();
    return publish(set, module);
}
