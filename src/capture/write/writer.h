/* Writes a capture. The first failure sticks: later calls do nothing, and flushing or closing reports it. */
#ifndef JUDDER_CAPTURE_WRITE_WRITER_H
#define JUDDER_CAPTURE_WRITE_WRITER_H

#include "base/bytes.h"
#include "capture/model/model.h"

struct writer;

/* `fd` stays the caller's. Zones are timed in steps of `step_ns`, from 1 to a million. */
struct writer *writer_open(int fd, const char *path, int64_t step_ns);

/* Adds properties or an end to the capture that `fd` holds already. It knows none of the ids in there. */
struct writer *writer_append(int fd, const char *path);

/* Gives its bytes, always whole blocks, to `sink` in place of the file. That returns 0 or an errno. */
typedef int writer_sink(void *context, const uint8_t *bytes, size_t length);
void writer_divert(struct writer *writer, writer_sink *sink, void *context, bool wants_signature);

/* Writes all that is pending and says that the data is complete up to `watermark_ns`. */
int writer_flush(struct writer *writer, int64_t watermark_ns);

/* Ends every track at `end_ns` and marks the file as complete. Only the totals may be read afterwards. */
int writer_finish(struct writer *writer, int64_t end_ns);
void writer_free(struct writer *writer);

/* Finishes and frees. */
int writer_close(struct writer *writer, int64_t end_ns);

void writer_property(struct writer *writer, const char *key, const char *value);

/* Equal strings and equal sites get one id. Past ID_LIMIT the writer fails. Texts are cut at TEXT_LIMIT. */
uint32_t writer_string(struct writer *writer, const void *bytes, size_t length);
uint32_t writer_text(struct writer *writer, const char *text);
const char *writer_string_text(const struct writer *writer, uint32_t id);
uint32_t writer_site(struct writer *writer, struct site site);
uint32_t writer_site_with_facts(struct writer *writer, struct site site, const struct code_facts *facts);

/* Call it before any other zone joins calls. From then on zones cost more, and their begins reach the file a
 * little later. */
void writer_start_sifting(struct writer *writer);

/* A new site, whose zones are left out if they are shorter than `least_ns` and hold none that stays. With
 * INT64_MAX they always are. */
uint32_t writer_call_site(struct writer *writer, uint32_t name, int64_t least_ns);
void writer_redefine_site(struct writer *writer, uint32_t id, struct site site,
                          const struct code_facts *facts);

uint32_t writer_add_track(struct writer *writer, struct track track);
void writer_rename_track(struct writer *writer, uint32_t track, uint32_t name);
struct track writer_track(const struct writer *writer, uint32_t track);

/* Those that have had marks, zones or spans, of which frames are made. The list only grows. */
const u32_array *writer_timed_tracks(const struct writer *writer);

/* Its open zones end as unfinished. */
void writer_end_track(struct writer *writer, uint32_t track, int64_t end_ns);

/* Adds zone operations, in the order of their times, which count steps. */
void writer_zones(struct writer *writer, uint32_t track, const uint32_t *operations, const int64_t *steps,
                  size_t count);

/* Ends all but the outermost `keep` open zones as unfinished. */
void writer_cut_zones(struct writer *writer, uint32_t track, size_t keep, int64_t time_ns);

/* The site of the track's innermost open zone that is no call, or 0. */
uint32_t writer_innermost_site(const struct writer *writer, uint32_t track);

/* A pause of all processes. Open zones end as unfinished, and zones, marks, notes and spans are left out
 * until it ends. All zones before that moment must have been added, and none after. */
void writer_set_paused(struct writer *writer, bool is_paused, int64_t time_ns);

/* Whether the moment lies in the latest such pause. */
bool writer_was_paused(const struct writer *writer, int64_t time_ns);

/* Events may come in any order. */
void writer_event(struct writer *writer, const struct event *event);

/* Puts all events so far before any that are added later. Otherwise gaps overtake notes and spans. */
void writer_flush_events(struct writer *writer);

/* Writes a block after every definition and gap so far, and empties its columns. */
struct block;
void writer_block(struct writer *writer, struct block block, byte_array *columns, size_t count);

/* These two copy from another capture, with its ids. The caller appends one definition to what the first
 * returns. */
byte_array *writer_copy_record(struct writer *writer, int block_type);
void writer_copy_block(struct writer *writer, struct block block, const uint8_t *payload);

struct writer_totals {
    uint64_t bytes;
    uint64_t zones;
    uint64_t events[EVENT_KINDS];
    uint64_t dropped;
    uint64_t missed_samples;
};

/* What is in the file so far. */
const struct writer_totals *writer_totals(const struct writer *writer);

#endif
