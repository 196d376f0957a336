#include "base/error.h"
#include "capture/codec/records.h"
#include "capture/model/request_model.h"
#include "capture/write/writer_state.h"

#include <errno.h>
#include <unistd.h>

enum {
    RECORD_BLOCK_BYTES = 128 * 1024,
    OUTPUT_BUFFER_BYTES = 256 * 1024,
};

static void write_output(struct writer *writer)
{
    if (writer->sink && !writer->error) {
        writer->error = writer->sink(writer->sink_context, writer->output.items, writer->output.count);
        writer->output.count = 0;
    }
    for (size_t done = 0; !writer->error && done < writer->output.count;) {
        ssize_t written = write(writer->fd, writer->output.items + done, writer->output.count - done);
        if (written >= 0) {
            done += (size_t)written;
            writer->totals.bytes += (size_t)written;
        } else if (errno != EINTR) {
            writer->error = errno;
        }
    }
    writer->output.count = 0;
}

void seal_block(byte_array *to, struct block block, byte_array *payload)
{
    uint8_t header[BLOCK_HEADER_BYTES];
    block.payload_bytes = (uint32_t)payload->count;
    block.payload_check = block_check(payload->items, payload->count);
    block_encode_header(&block, header);
    bytes_append(to, header, sizeof header);
    bytes_append(to, payload->items, payload->count);
    payload->count = 0;
}

void writer_emit_bytes(struct writer *writer, byte_array *blocks)
{
    bytes_append(&writer->output, blocks->items, blocks->count);
    blocks->count = 0;
    if (writer->output.count >= OUTPUT_BUFFER_BYTES)
        write_output(writer);
}

/* Takes the payload from `writer->payload`. */
static void emit_block(struct writer *writer, struct block block)
{
    seal_block(&writer->output, block, &writer->payload);
    if (writer->output.count >= OUTPUT_BUFFER_BYTES)
        write_output(writer);
}

/* Types go out in order, so definitions stand before whatever uses them, wherever the file is cut. */
void writer_emit_records(struct writer *writer, enum block_type first, enum block_type last)
{
    for (enum block_type type = first; type <= last; type++) {
        struct pending_records *pending = &writer->pending[type];
        if (!pending->bytes.count)
            continue;
        block_append_column(&writer->payload, writer->own->compressor, pending->bytes.items,
                            pending->bytes.count, COLUMN_PATTERNS);
        pending->summary.type = (uint16_t)type;
        emit_block(writer, pending->summary);
        pending->bytes.count = 0;
        *pending = (struct pending_records){.bytes = pending->bytes};
    }
}

static void record_added(struct writer *writer, enum block_type type)
{
    writer->pending[type].summary.count++;
    if (writer->pending[type].bytes.count >= RECORD_BLOCK_BYTES)
        writer_emit_records(writer, BLOCK_PROPERTIES, type);
}

void writer_block(struct writer *writer, struct block block, byte_array *columns, size_t count)
{
    writer_emit_records(writer, BLOCK_PROPERTIES, BLOCK_GAPS);
    for (byte_array *column = columns; column < columns + count; column++) {
        block_append_column(&writer->payload, writer->own->compressor, column->items, column->count,
                            COLUMN_PATTERNS);
        column->count = 0;
    }
    emit_block(writer, block);
}

byte_array *writer_copy_record(struct writer *writer, int block_type)
{
    if (writer->pending[block_type].bytes.count >= RECORD_BLOCK_BYTES)
        writer_emit_records(writer, BLOCK_PROPERTIES, block_type);
    writer->pending[block_type].summary.count++;
    return &writer->pending[block_type].bytes;
}

void writer_copy_block(struct writer *writer, struct block block, const uint8_t *payload)
{
    writer_emit_records(writer, BLOCK_PROPERTIES, BLOCK_GAPS);
    bytes_append(&writer->payload, payload, block.payload_bytes);
    emit_block(writer, block);
}

void writer_divert(struct writer *writer, writer_sink *sink, void *context, bool wants_signature)
{
    writer->output.count = wants_signature ? writer->output.count : 0;
    writer->sink = sink;
    writer->sink_context = context;
}

struct writer *writer_open(int fd, const char *path, int64_t step_ns)
{
    struct writer *writer = memory_zeroed(1, sizeof *writer);
    *writer = (struct writer){.fd = fd, .path = string_copy(path), .step_ns = step_ns};
    writer->own = writer_shard_new(writer);
    array_extend(&writer->tracks, 1);
    bytes_append(&writer->output, CAPTURE_SIGNATURE, SIGNATURE_BYTES);
    bytes_append(&writer->output, (uint8_t[]){CAPTURE_VERSION, 0, 0, 0}, 4);
    return writer;
}

struct writer *writer_append(int fd, const char *path)
{
    struct writer *writer = writer_open(fd, path, 1);
    writer->output.count = 0;
    return writer;
}

void writer_flush_events(struct writer *writer)
{
    writer_emit_records(writer, BLOCK_PROPERTIES, BLOCK_SPANS);
}

static int finish_with(struct writer *writer, enum block_type type, int64_t time_ns)
{
    writer_flush_events(writer);
    writer_flush_zones(writer, time_ns);
    emit_block(writer, (struct block){.type = (uint16_t)type, .last_ns = time_ns});
    write_output(writer);
    if (writer->error == EOVERFLOW)
        return fail(-EOVERFLOW, "cannot write %s: a capture holds at most %d names or tracks", writer->path,
                    ID_LIMIT);
    return writer->error ? fail(-writer->error, "cannot write %s: %s", writer->path, strerror(writer->error))
                         : 0;
}

int writer_flush(struct writer *writer, int64_t watermark_ns)
{
    return finish_with(writer, BLOCK_WATERMARK, watermark_ns);
}

int writer_finish(struct writer *writer, int64_t end_ns)
{
    for (uint32_t track = 1; track < writer->tracks.count; track++)
        writer_end_track(writer, track, end_ns);
    return finish_with(writer, BLOCK_END, end_ns);
}

void writer_free(struct writer *writer)
{
    array_each (state, &writer->tracks)
        track_free_zones(state);
    for (size_t type = 0; type < BLOCK_TYPES; type++)
        array_free(&writer->pending[type].bytes);
    array_free(&writer->output);
    array_free(&writer->payload);
    array_free(&writer->tracks);
    array_free(&writer->listed_tracks);
    array_free(&writer->timed_tracks);
    array_free(&writer->rules);
    intern_free(&writer->strings);
    intern_free(&writer->sites);
    writer_shard_free(writer->own);
    free(writer->path);
    free(writer);
}

int writer_close(struct writer *writer, int64_t end_ns)
{
    int rc = writer_finish(writer, end_ns);
    writer_free(writer);
    return rc;
}

void writer_property(struct writer *writer, const char *key, const char *value)
{
    byte_array *bytes = &writer->pending[BLOCK_PROPERTIES].bytes;
    bytes_put_run(bytes, key, strnlen(key, TEXT_LIMIT));
    bytes_put_run(bytes, value, strnlen(value, TEXT_LIMIT));
    record_added(writer, BLOCK_PROPERTIES);
}

static bool is_within_limit(struct writer *writer, size_t id)
{
    if (id >= ID_LIMIT && !writer->error)
        writer->error = EOVERFLOW;
    return id < ID_LIMIT;
}

uint32_t writer_string(struct writer *writer, const void *bytes, size_t length)
{
    uint32_t next = intern_count(&writer->strings);
    uint32_t id = intern_bytes(&writer->strings, bytes, length);
    if (id == next && is_within_limit(writer, id)) {
        record_put_string(&writer->pending[BLOCK_STRINGS].bytes, id, bytes, length);
        record_added(writer, BLOCK_STRINGS);
    }
    return id;
}

uint32_t writer_text(struct writer *writer, const char *text)
{
    return writer_string(writer, text, strlen(text));
}

const char *writer_string_text(const struct writer *writer, uint32_t id)
{
    return intern_text(&writer->strings, id);
}

void writer_redefine_site(struct writer *writer, uint32_t id, struct site site,
                          const struct code_facts *facts)
{
    if (!is_within_limit(writer, id))
        return;
    record_put_site(&writer->pending[BLOCK_SITES].bytes, id, &site, facts);
    record_added(writer, BLOCK_SITES);
}

static uint32_t site_with_key(struct writer *writer, struct site site, const struct code_facts *facts,
                              const void *key, size_t key_bytes)
{
    uint32_t next = intern_count(&writer->sites);
    uint32_t number = intern_bytes(&writer->sites, key, key_bytes);
    if (number == next)
        writer_redefine_site(writer, number - 1 + FIRST_SITE, site, facts);
    return number - 1 + FIRST_SITE;
}

uint32_t writer_site(struct writer *writer, struct site site)
{
    return site_with_key(writer, site, NULL, &site, sizeof site);
}

uint32_t writer_site_with_facts(struct writer *writer, struct site site, const struct code_facts *facts)
{
    if (!code_facts_exist(facts))
        return writer_site(writer, site);
    const struct {
        struct site site;
        struct code_facts facts;
    } key = {site, *facts};
    return site_with_key(writer, site, facts, &key, sizeof key);
}

uint32_t writer_call_site(struct writer *writer, uint32_t name, int64_t least_ns)
{
    if (least_ns)
        writer_start_sifting(writer);
    uint32_t serial = intern_count(&writer->sites);
    uint32_t id = site_with_key(writer, (struct site){.name = name}, NULL, &serial, sizeof serial);
    array_extend(&writer->rules, (size_t)id + 1);
    writer->rules.items[id] =
        (struct site_rule){least_ns == INT64_MAX ? NEVER_STEPS : least_ns / writer->step_ns, true};
    return id;
}

static void define_track(struct writer *writer, uint32_t id)
{
    record_put_track(&writer->pending[BLOCK_TRACKS].bytes, id, &writer->tracks.items[id].track);
    record_added(writer, BLOCK_TRACKS);
}

uint32_t writer_add_track(struct writer *writer, struct track track)
{
    uint32_t id = (uint32_t)writer->tracks.count;
    array_push(&writer->tracks, (struct track_state){.track = track});
    if (is_within_limit(writer, id))
        define_track(writer, id);
    return id;
}

struct track writer_track(const struct writer *writer, uint32_t track)
{
    return writer->tracks.items[track].track;
}

void writer_note_timed(struct writer *writer, uint32_t track)
{
    if (track >= writer->tracks.count || writer->tracks.items[track].is_timed)
        return;
    writer->tracks.items[track].is_timed = true;
    array_push(&writer->timed_tracks, track);
}

const u32_array *writer_timed_tracks(const struct writer *writer)
{
    return &writer->timed_tracks;
}

void writer_rename_track(struct writer *writer, uint32_t track, uint32_t name)
{
    if (writer->tracks.items[track].track.name == name)
        return;
    writer->tracks.items[track].track.name = name;
    define_track(writer, track);
}

void writer_end_track(struct writer *writer, uint32_t track, int64_t end_ns)
{
    struct track_state *state = &writer->tracks.items[track];
    if (state->track.has_ended)
        return;
    end_ns = state->zones ? writer_end_zones(writer, track, end_ns) : end_ns;
    state->track.has_ended = true;
    state->track.end_ns = MAX(end_ns, state->track.start_ns);
    define_track(writer, track);
}

void writer_set_paused(struct writer *writer, bool is_paused, int64_t time_ns)
{
    for (uint32_t track = 1; is_paused && track < writer->tracks.count; track++)
        writer_cut_zones(writer, track, 0, time_ns);
    writer->pause_ns = is_paused ? time_ns : writer->pause_ns;
    writer->resume_ns = is_paused ? INT64_MAX : time_ns;
    writer_event(writer, &(struct event){.kind = is_paused ? EVENT_PAUSE : EVENT_RESUME, .time_ns = time_ns});
}

bool writer_was_paused(const struct writer *writer, int64_t time_ns)
{
    return time_ns >= writer->pause_ns && time_ns < writer->resume_ns;
}

void writer_event(struct writer *writer, const struct event *event)
{
    enum block_type type = block_type_of_event(event->kind);
    if (type != BLOCK_GAPS && event->kind != EVENT_FIBER && writer_was_paused(writer, event->time_ns))
        return;
    if (type == BLOCK_MARKS || type == BLOCK_SPANS || event->kind == EVENT_FRAME_OPEN)
        writer_note_timed(writer, event->track);
    struct pending_records *pending = &writer->pending[type];
    struct block *summary = &pending->summary;
    summary->first_ns = summary->count ? MIN(summary->first_ns, event->time_ns) : event->time_ns;
    summary->last_ns = MAX(summary->last_ns, event->time_ns + event->duration_ns);
    record_put_event(&pending->bytes, event, &pending->previous_ns);
    writer->totals.events[event->kind] += !event_is_request(event); /* which is no frame by default */
    writer->totals.missed_samples += event->kind == EVENT_MISSED_SAMPLES ? event->value : 0;
    writer->totals.dropped += event->kind == EVENT_DROPPED ? event->value : 0;
    record_added(writer, type);
}

const struct writer_totals *writer_totals(const struct writer *writer)
{
    return &writer->totals;
}
