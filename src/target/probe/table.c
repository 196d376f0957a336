#include "target/probe/table.h"

#include "target/probe/process.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <string.h>

/* Weak, so that a static program links without the loader. */
#pragma weak dlopen

#define NOTE_OWNER "judder"
#define SPELL(number) SPELL_EXPANDED(number)
#define SPELL_EXPANDED(number) #number

struct note_body {
    int32_t offer_offset; /* from this field, so that it needs no relocation */
    uint32_t rank;
};

/* clang-format off */
__asm__(".pushsection .note.judder, \"a\", %note\n"
        ".balign 4\n"
        ".long 7, 8, 1\n"
        ".asciz \"" NOTE_OWNER "\"\n"
        ".balign 4\n"
        ".long judder_offer_table - .\n"
        ".long " SPELL(JUDDER_PROBE_RANK) "\n"
        ".popsection");
/* clang-format on */

typedef const struct probe_table *offer_function(int must_serve);

struct election {
    offer_function *offer;
    const char *module; /* empty for one that is never unloaded */
    uint32_t rank;
};

static _Atomic bool is_serving USED_AT_START;
static const struct probe_table *serving_table;

__attribute__((used, visibility("hidden"))) const struct probe_table *judder_offer_table(int must_serve)
{
    static pthread_once_t started = PTHREAD_ONCE_INIT;
    if (must_serve) {
        pthread_once(&started, judder_process_start);
        is_serving = true;
    }
    return is_serving ? &judder_own_table : NULL;
}

static void consider(struct election *best, const struct note_body *body, const char *module)
{
    offer_function *offer = (offer_function *)((uintptr_t)body + (uintptr_t)(intptr_t)body->offer_offset);
    uint32_t rank = offer(0) ? UINT32_MAX : body->rank;
    if (rank > best->rank)
        *best = (struct election){offer, body->rank > 1 ? "" : module, rank};
}

static size_t round_up(size_t bytes, size_t alignment)
{
    return (bytes + alignment - 1) / alignment * alignment;
}

static int search_module(struct dl_phdr_info *module, size_t size, void *best)
{
    (void)size;
    for (const ElfW(Phdr) *segment = module->dlpi_phdr; segment < module->dlpi_phdr + module->dlpi_phnum;
         segment++) {
        if (segment->p_type != PT_NOTE || segment->p_align != 4)
            continue;
        const char *notes = (const char *)(module->dlpi_addr + segment->p_vaddr);
        for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment->p_memsz;) {
            const ElfW(Nhdr) *note = (const void *)(notes + at);
            size_t body_at = at + sizeof *note + round_up(note->n_namesz, 4);
            at = body_at + round_up(note->n_descsz, 4);
            if (at <= segment->p_memsz && note->n_type == 1 && note->n_namesz == sizeof NOTE_OWNER &&
                note->n_descsz >= sizeof(struct note_body) &&
                !memcmp(note + 1, NOTE_OWNER, sizeof NOTE_OWNER))
                consider(best, (const void *)(notes + body_at), module->dlpi_name);
        }
    }
    return 0;
}

static void elect(void)
{
    int callers_errno = errno;
    struct election best = {judder_offer_table, NULL, JUDDER_PROBE_RANK};
    dl_iterate_phdr(search_module, &best);
    /* A plugin that serves others must stay when it is closed. */
    if (best.offer != judder_offer_table && *best.module && dlopen)
        dlopen(best.module, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    serving_table = best.offer(1);
    errno = callers_errno;
}

const struct probe_table *judder_serving_table(void)
{
    static pthread_once_t elected = PTHREAD_ONCE_INIT;
    pthread_once(&elected, elect);
    return serving_table;
}
