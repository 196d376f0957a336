#include "import/core/importers.h"

/* Binary signatures come first, then JSON with keys of its own, then any other JSON, then lines of text. */
const struct importer *const importers[] = {
    &mlpd_importer,
    &mprof_importer,
    &tharsis_importer,
    &gperftools_importer,
    &pprof_importer,
    &speedscope_importer,
    &cpuprofile_importer,
    &chrome_importer, /* takes any JSON */
    &perf_importer,
    &folded_importer, /* last: much else passes for it */
    NULL,
};

const struct importer *importer_named(const char *name)
{
    const struct importer *const *importer = importers;
    while (*importer && strcasecmp((*importer)->name, name) != 0)
        importer++;
    return *importer;
}

const struct importer *importer_for(struct chars head)
{
    const struct importer *const *importer = importers;
    while (*importer && !((*importer)->recognises && (*importer)->recognises(head)))
        importer++;
    return *importer;
}

char *importer_names(void)
{
    byte_array names = {0};
    bytes_append(&names, "judder", strlen("judder"));
    for (const struct importer *const *importer = importers; *importer; importer++) {
        bytes_append(&names, ", ", 2);
        bytes_append(&names, (*importer)->name, strlen((*importer)->name));
    }
    array_push(&names, 0);
    return (char *)names.items;
}
