/* The file of a thinned capture, and how a smaller one takes its place when it is full. */
#ifndef JUDDER_RECORD_RETENTION_COMPACTION_H
#define JUDDER_RECORD_RETENTION_COMPACTION_H

#include "capture/filter/thinned_writer.h"
#include "record/retention/keep_ranges.h"

struct thinned_file {
    struct dictionary dictionary;
    byte_array identity;
    uint32_t others_site;
    struct thinned_writer *thinned;
    interval_array kept;     /* the last one ends at INT64_MAX if all that comes is kept */
    keep_range_array ranges; /* these two only with a cap */
    char *real_path;
};

void thinned_file_announce(struct thinned_writer *thinned, const interval_array *stretches, int64_t now_ns);

/* Takes in the thinned writer's overflow too. A failure leaves the file as it was. */
int thinned_file_compact(struct thinned_file *file, int64_t now_ns, int64_t complete_ns, bool is_end);
void thinned_file_free(struct thinned_file *file);

#endif
