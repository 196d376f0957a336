/* The formats that judder reads. A new one is a file, a line here and a row in importers.c, which also makes
 * it a target of the fuzzer. Give that a seed in tests/fuzz/seeds/NAME. */
#ifndef JUDDER_IMPORT_CORE_IMPORTERS_H
#define JUDDER_IMPORT_CORE_IMPORTERS_H

#include "import/core/builder.h"
#include "import/core/input.h"

/* Of the instants that judder writes to a Chrome trace: for its frames, for one that was stuck at the end,
 * and for the stretches that a thinned capture has in detail. */
#define CHROME_FRAME_CATEGORY "judder.frame"
#define CHROME_HANG_CATEGORY "judder.hang"
#define CHROME_KEPT_CATEGORY "judder.kept"

enum {
    HEAD_BYTES = 64 * 1024
};

struct importer {
    const char *name; /* for --from */

    /* Sees at least HEAD_BYTES, or all of a shorter file, decompressed and without a byte-order mark. NULL
     * for a format that has no signature. */
    bool (*recognises)(struct chars head);

    /* Returns 0, or what input_fail() did. */
    int (*read)(struct input *input, struct builder *builder);

    bool joins_files; /* several files may make one capture: each is read in turn, into the same builder */
    bool is_live; /* each track's times start above 0 and never go back, so a follower may see them early */
};

extern const struct importer chrome_importer;
extern const struct importer cpuprofile_importer;
extern const struct importer folded_importer;
extern const struct importer gperftools_importer;
extern const struct importer mlpd_importer;
extern const struct importer mprof_importer;
extern const struct importer perf_importer;
extern const struct importer pprof_importer;
extern const struct importer speedscope_importer;
extern const struct importer tharsis_importer;

/* In the order in which they are asked, and then NULL. */
extern const struct importer *const importers[];

/* NULL if there is none. */
const struct importer *importer_named(const char *name);
const struct importer *importer_for(struct chars head);

/* "judder, chrome, ...". The caller frees it. */
char *importer_names(void);

#endif
