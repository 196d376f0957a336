/* Reads a capture, which may be damaged, cut short or still growing.
 *
 * Definitions, marks and gaps are kept in memory. Of the other blocks only the headers are, and their
 * contents are loaded on demand. Here every string id has been replaced by a number in `texts`, so that equal
 * names compare equal, and all text is valid UTF-8. */
#ifndef JUDDER_CAPTURE_READ_READER_H
#define JUDDER_CAPTURE_READ_READER_H

#include "base/intern.h"
#include "base/map.h"
#include "capture/codec/block.h"
#include "capture/model/model.h"
#include "capture/model/series_model.h"

typedef ARRAY(struct block) block_array;

struct capture_track {
    struct track is;
    block_array zone_blocks; /* in the order of their times */
};

struct mark {
    int64_t time_ns;
    uint32_t track;
    uint32_t name : 28, source : 3, is_averaged : 1;
};

/* Series that are not stored, but follow from the first heap. */
enum heap_view {
    HEAP_NO_VIEW,
    HEAP_PEAK,      /* the blocks that are live when the heap is largest */
    HEAP_LEAKS,     /* those that are live when their process ends, at the times of their allocation */
    HEAP_TEMPORARY, /* those that are freed at once, at the times of that */
    HEAP_VIEWS
};

struct capture_series {
    struct series is;
    enum heap_view view; /* a view has no blocks or sums of its own */
    block_array blocks;
    uint64_t count;
    int64_t total;
};

struct capture_location {
    size_t first_function, count;
};

/* Whatever writes a temporary capture while it is being followed. */
struct capture_feed {
    int (*status)(struct capture_feed *feed); /* 1 while it runs, then 0 or its failure */
    void (*close)(struct capture_feed *feed);
};

struct capture {
    char *path;
    bool is_standard_input;
    const char *format; /* that it is being imported from, or NULL */
    struct intern texts;
    ARRAY(struct site) sites;           /* by id */
    ARRAY(struct capture_track) tracks; /* by id; covers every track that a mark, gap or zone names */
    ARRAY(struct mark) marks;           /* each track's are in order */
    event_array calls;                  /* marks of MARK_CALL, which are among `marks` too */
    event_array frame_zones;            /* those of MARK_ZONE; averaged ones of both are EVENT_MARK_RUN */
    event_array turns, requests;        /* likewise of MARK_TURN and MARK_REQUEST */
    event_array gaps;
    event_array open_spans; /* as unfinished spans without a duration; closed ones have the track 0 */
    block_array note_blocks, span_blocks;
    ARRAY(struct capture_series) series;          /* series n is at position n - 1 */
    struct capture_series heap_views[HEAP_VIEWS]; /* without names while there is no heap */
    ARRAY(struct stack) stacks;                   /* these two are by id; see series_reader.h */
    ARRAY(struct capture_location) locations;
    ARRAY(struct located_function) located_functions;
    struct block numbers; /* the latest statistics that a program gave its profile, or type 0 */
    block_array totals;   /* of all series, in a thinned capture */
    uint32_t edition;     /* counts the compacted files that took the place of the first; ids hold in all */
    uint32_t revision;    /* counts those, and the times that detail came for a time that had passed */
    int64_t duration_ns;
    int64_t watermark_ns;  /* data before this time is complete */
    int64_t kept_until_ns; /* where the last detail of a thinned capture ends, or 0 */
    bool is_complete;
    bool has_ended; /* nothing more will come, even if it is incomplete */
    uint64_t damaged_blocks;
    uint64_t file_bytes;
    uint64_t end_offset; /* where the header of its end block stands, or 0 */

    /* The reader's own. */
    int fd;
    struct capture_feed *feed;
    uint64_t next_offset;
    bool skims;
    bool had_recorder;        /* at some time while it was followed */
    bool is_searching;        /* for the next header, after damage */
    uint64_t expected_offset; /* while searching: where that header stands if just one payload is damaged */
    size_t open_damage;       /* the number in `gaps` of damage that no watermark has followed yet, or 0 */
    u32_array text_of_string;
    uint32_t unknown_text;
    uint64_t totals_weight; /* bounds every sum of them */
    struct map properties, open_span_index;
    ARRAY(struct code_facts) code_facts; /* see code_facts.h */
    struct map code_facts_index;         /* by site: its position there, plus 1 */
    struct block_contents contents;
};

/* These take in all that a plain capture holds now. Files that users name go through import_open(). */
int capture_open(struct capture **out, const char *path);
int capture_open_fd(struct capture **out, int fd, const char *name); /* `fd` stays the caller's */

/* The same without reading the payloads of zones, so that damage to them is counted only once they are
 * loaded. */
int capture_skim_fd(struct capture **out, int fd, const char *name);

/* One without a file, for a caller that gives it blocks itself. */
struct capture *capture_new(const char *name);

/* Fails unless these are the first bytes of a capture that this release reads. */
int capture_check_header(const char *path, const uint8_t *header, size_t length);

/* Takes in at most `block_limit` blocks that were written since, and returns how many it took. When a
 * feed has failed, the call after its last block returns that failure, once. When the recorder has compacted
 * the file, it takes in all of the new one. */
int capture_update(struct capture *capture, int block_limit);

/* Drops all that it knows but definitions and open spans. */
void capture_forget_data(struct capture *capture);
void capture_close(struct capture *capture);

/* Loads a block's columns. A block that cannot be loaded is counted as damaged. */
bool capture_load(struct capture *capture, const struct block *block, struct block_contents *into);

/* The two halves of that, for a caller that may need only some of the columns. */
bool capture_load_payload(struct capture *capture, const struct block *block, struct block_contents *into);
bool capture_unpack(struct capture *capture, const struct block *block, struct block_contents *contents);

/* How long the zones that are still open after a track's last block last: to the end of the capture, or
 * of its detail. */
static inline int64_t capture_open_tail_ns(const struct capture *capture, const struct capture_track *track)
{
    const struct block *last = track->zone_blocks.count ? array_last(&track->zone_blocks) : NULL;
    int64_t end_ns =
        capture->kept_until_ns ? MIN(capture->kept_until_ns, capture->duration_ns) : capture->duration_ns;
    return last && last->open_zones && !track->is.has_ended ? MAX(end_ns - last->last_ns, 0) : 0;
}

/* Spans count too. */
bool capture_has_zones(const struct capture *capture);

bool capture_is_of_jvm(const struct capture *capture);

bool capture_track_is_gpu(const struct capture *capture, uint32_t track);

/* Whether all the zones that it may have are the recorder's: a JVM's collections, or the GPU's work. */
bool capture_has_only_added_zones(const struct capture *capture);

/* Returns NULL when the capture lacks the property. */
const char *capture_property(const struct capture *capture, const char *key);

static inline const char *capture_text(const struct capture *capture, uint32_t text)
{
    return intern_text(&capture->texts, text);
}

/* These two give a placeholder for a definition that was in a damaged block. */
struct site capture_site(const struct capture *capture, uint32_t id);
uint32_t capture_text_of_string(const struct capture *capture, uint32_t string_id);

static inline bool capture_site_is_script(const struct capture *capture, uint32_t id)
{
    static const char *const categories[] = {SCRIPT_CATEGORIES};
    const char *category = capture_text(capture, capture_site(capture, id).category);
    for (size_t i = 0; i < COUNT_OF(categories); i++)
        if (!strcmp(category, categories[i]))
            return true;
    return false;
}

static inline bool capture_site_is_java(const struct capture *capture, uint32_t id)
{
    return !strcmp(capture_text(capture, capture_site(capture, id).category), JAVA_CATEGORY);
}

#endif
