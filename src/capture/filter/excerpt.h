/* Copies chosen times, tracks, series and categories of one or more captures into another. */
#ifndef JUDDER_CAPTURE_FILTER_EXCERPT_H
#define JUDDER_CAPTURE_FILTER_EXCERPT_H

#include "capture/read/reader.h"
#include "capture/write/series_writer.h"

/* What a filter calls the parts of a capture that are not stored as series. */
#define EXCERPT_ZONES "zones" /* and spans */
#define EXCERPT_NOTES "notes"

/* Times are the source's. Marks and pauses pass whatever the tracks, since they decide what the frames are.
 */
struct excerpt_filter {
    int64_t start_ns, end_ns;      /* both included */
    const char *const *series;     /* names, then NULL; NULL for all */
    const char *const *categories; /* likewise, of zones; "" stands for none */
    const bool *chosen;            /* by track, or NULL for all */
    int64_t sample_period_ns;      /* lighter samples are thinned out to this weight */
    bool keeps_begun;              /* zones that are open at the start begin there, rather than stay out */
    bool follows_frees;            /* a block's free passes even after the end */
    bool is_half_open; /* nothing passes that only touches an edge, as in a selection; nor does any mark */
};

/* Whether a filter's list lets the name pass. */
bool excerpt_is_listed(const char *const *names, const char *name);

/* The capture that is being written. */
struct excerpt;

/* The writer stays the caller's. With `is_one_process`, a pause on any track, or on none, is everyone's. */
struct excerpt *excerpt_new(struct writer *writer, int64_t step_ns, bool is_one_process);

/* Call it before the writer is flushed or finished. */
void excerpt_flush(struct excerpt *excerpt);
void excerpt_free(struct excerpt *excerpt);

/* The track for spans of that kind and name which come from no source. */
uint32_t excerpt_own_track(struct excerpt *excerpt, enum track_kind kind, const char *name, int64_t time_ns);

/* One capture's way into an excerpt. Sources that know the same thread share its track. */
struct excerpt_source;

/* `shift_ns` is added to every time. A source that `yields_names` renames no track that another one named. */
struct excerpt_source *excerpt_source_new(struct excerpt *excerpt, struct capture *capture, int64_t shift_ns,
                                          bool yields_names);

void excerpt_copy_properties(struct excerpt_source *source);

/* The excerpt's track for one of the source. It needs an earlier copy. */
uint32_t excerpt_track(struct excerpt_source *source, uint32_t id);

/* Copies what passes the filter. Call it again for a later stretch of time, after excerpt_cut(), or for what
 * a growing capture has gained, after capture_forget_data(). */
void excerpt_copy(struct excerpt_source *source, const struct excerpt_filter *filter);

/* Ends the zones and spans that are open as unfinished, and leaves out the rest of them. */
void excerpt_cut(struct excerpt_source *source, int64_t time_ns);

/* A growing capture names its locations late, in order. After the first call, the second tells whether any
 * that had passed by then still lacks its name. */
void excerpt_await_names(struct excerpt_source *source);
bool excerpt_awaits_names(const struct excerpt_source *source);

/* Takes NULL. */
void excerpt_source_free(struct excerpt_source *source);

#endif
