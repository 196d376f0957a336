/* The builder's inside, for its own files and for the code that runs importers. */
#ifndef JUDDER_IMPORT_CORE_BUILDER_STATE_H
#define JUDDER_IMPORT_CORE_BUILDER_STATE_H

#include "base/intern.h"
#include "base/intervals.h"
#include "base/trie.h"
#include "capture/write/series_writer.h"
#include "import/core/builder.h"
#include "import/core/input.h"
#include "import/core/sorter.h"
#include "judder-kit.h"

enum {
    TRACK_LIMIT = 1000000
};

enum record_kind {
    RECORD_BEGIN,
    RECORD_END,
    RECORD_ZONE,
    RECORD_PLACED_ZONE, /* without a duration, but with a known parent */
    RECORD_EVENT,
    RECORD_ENTRY,
};

/* What waits in the sorter. Only as much of the union is stored as the kind needs. */
struct record {
    uint32_t kind : 7, is_unfinished : 1, track : 24;
    uint32_t subject; /* a site, an event's subject or a series */
    union {
        uint64_t parent_order;
        struct {
            enum event_kind kind;
            int64_t duration_ns;
            uint64_t value;
        } event;
        struct {
            struct entry is;
            double fraction;
        } entry;
    };
};

struct nested_zone {
    int64_t start_ns, end_ns;
    uint64_t order;
    bool is_unfinished, is_hidden;
};

struct built_track {
    struct track is;
    ARRAY(struct nested_zone) open;
    bool has_edges;
    int64_t last_edge_ns;
    uint32_t overlap_track;
    struct interval overlapping; /* the latest zone that moved there */
};

struct built_series {
    struct series is;
    bool is_whole;
    long double total, count;
    uint32_t id; /* in the capture, once it is there */
};

struct builder {
    const struct judder_open_options *options;
    struct input *input;
    struct writer *writer;
    struct series_writer series_writer;
    struct sorter sorter;
    int64_t first_ns, last_ns, origin_ns;
    bool is_published;
    uint64_t order, written_records, overlaps;

    ARRAY(struct built_track) tracks; /* by id */
    uint32_t written_tracks;
    struct intern threads, processes;
    u32_array track_of_thread;

    ARRAY(struct latest_site {
        struct site is;
        uint32_t id;
    }) latest_sites;      /* by name */
    byte_array is_hidden; /* by site */
    struct intern locations;
    uint32_t hidden_location; /* the one that has nothing to show */
    u32_array scratch;
    TRIE(uint16_t) stack_depths;       /* numbered as the series writer numbers the stacks */
    ARRAY(struct built_series) series; /* series n is at position n - 1 */
    struct map series_of_name;
    uint32_t chosen_series;
};

/* It appends to a file that has its header. Set `input` before any other call. */
void builder_start(struct builder *builder, int fd, const struct judder_open_options *options);

/* Writes what is there, for a follower. From then on times count from the file's own zero. */
void builder_publish(struct builder *builder);

void builder_tell_progress(const struct builder *builder);

/* Failures go to the input. */
void builder_finish(struct builder *builder, bool is_cut);
void builder_free(struct builder *builder);

/* For the builder's own files. */

/* Fails the input if not. */
bool builder_is_below(struct builder *builder, uint64_t count, uint64_t limit, const char *things);
void builder_cover_span(struct builder *builder, int64_t start_ns, int64_t duration_ns);

/* Puts a record in the sorter, with that much of its union. */
void builder_keep(struct builder *builder, struct sort_key key, const struct record *record,
                  size_t extra_bytes, struct chars text);

static inline bool builder_hides(const struct builder *builder, uint32_t site)
{
    return site < builder->is_hidden.count && builder->is_hidden.items[site];
}

#endif
