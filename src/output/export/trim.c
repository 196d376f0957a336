/* The marks of the frames that are left out stay, so that the others keep their numbers. */
#include "output/export/trim.h"

#include "analysis/loops/capture_loops.h"
#include "base/error.h"
#include "capture/codec/zone_decoder.h"
#include "capture/filter/excerpt.h"
#include "capture/read/series_reader.h"
#include "import/core/output.h"
#include "output/export/export.h"

#include <errno.h>
#include <unistd.h>

struct trim {
    const struct selection *selection;
    struct writer *writer;
    struct excerpt_source *source;
    int64_t end_ns;
};

/* The capture's own step packs best, but must not move an edge. */
static int64_t find_step_ns(const struct selection *selection)
{
    struct capture *capture = selection->capture;
    struct zone_decoder decoder = {.step_ns = 1};
    struct cursor wide;
    open_zone_array open = {0};
    array_each (track, &capture->tracks)
        if (track->zone_blocks.count && capture_load(capture, track->zone_blocks.items, &capture->contents) &&
            zone_decoder_start(&decoder, &wide, track->zone_blocks.items, &capture->contents, &open))
            break;
    array_free(&open);
    int64_t step_ns = MAX(decoder.step_ns, 1);
    array_each (window, &selection->windows)
        if (window->start_ns % step_ns || (window->end_ns < capture->duration_ns && window->end_ns % step_ns))
            return 1;
    return step_ns;
}

static void write_mark(const struct trim *trim, struct event mark, const char *name)
{
    if (mark.time_ns + mark.duration_ns > trim->end_ns)
        return;
    if (mark.kind == EVENT_MARK_RUN)
        mark = (struct event){mark.kind, mark.track, mark.time_ns + mark.duration_ns,
                              .value = mark_run_pack((struct mark_run){mark.value, 1, mark.duration_ns})};
    mark.track = excerpt_track(trim->source, mark.track);
    mark.subject = writer_text(trim->writer, name);
    writer_event(trim->writer, &mark);
}

/* The waits in which loops were found are about to go, so their turns become marks. */
static void write_turns(const struct trim *trim)
{
    struct capture *capture = trim->selection->capture;
    struct capture_loops own = {0}, *found = trim->selection->frames.progress.found ?: &own;
    if (found == &own && (capture->turns.count || !capture->marks.count))
        capture_loops_update(found, capture);
    for (uint32_t at = 0; at < MIN(found->all.count, MAX_STORED_LOOPS); at++) {
        const struct loop_facts *loop = &found->all.items[at];
        struct loop_key key = loop_key_of(found->are_stored ? loop->number : at);
        char *facts = loop_facts_spell(loop);
        event_array turns = {0};
        writer_property(trim->writer, key.text, facts);
        capture_loops_add_frames(found, capture, loop, &(size_t){0}, &turns);
        array_each (turn, &turns)
            write_mark(trim, *turn, key.text);
        array_free(&turns);
        free(facts);
    }
    capture_loops_free(&own);
}

/* Frames that are zones would go with the zones, so they become marks of whole calls. */
static void write_marks(const struct trim *trim)
{
    const struct capture *capture = trim->selection->capture;
    const struct query *query = trim->selection->query;
    const struct frames *frames = &trim->selection->frames;
    if (frames->progress.zone_offset && frames->all.count) {
        char *options = frames_spell_options(query);
        writer_property(trim->writer, PROPERTY_FRAME_OPTIONS, options);
        free(options);
        array_each (frame, &frames->all)
            write_mark(trim,
                       (struct event){EVENT_MARK, frame->track, frame->start_ns, frame->duration_ns,
                                      .value = MARK_CALL},
                       query->frame_zone ? query->frame_zone : "frame");
        return;
    }
    array_each (mark, &capture->marks)
        if (mark->source != MARK_CALL)
            write_mark(trim,
                       (struct event){mark->is_averaged ? EVENT_MARK_RUN : EVENT_MARK, mark->track,
                                      mark->time_ns, .value = mark->source},
                       capture_text(capture, mark->name));
    array_each (call, &capture->calls)
        write_mark(trim, *call, capture_text(capture, capture_text_of_string(capture, call->subject)));
    array_each (zone, &capture->frame_zones)
        write_mark(trim, *zone, "");
}

/* Of such a stretch, only pauses and the frees of earlier blocks pass. */
static void leave_out(struct trim *trim, int64_t end_ns)
{
    if (trim->end_ns < end_ns)
        excerpt_copy(trim->source,
                     &(struct excerpt_filter){trim->end_ns, end_ns, (const char *[]){NULL},
                                              .chosen = trim->selection->chosen, .is_half_open = true});
    trim->end_ns = end_ns;
}

static void note_stretch(const struct trim *trim, enum event_kind kind, int64_t start_ns, int64_t end_ns)
{
    if (start_ns < end_ns)
        writer_event(trim->writer, &(struct event){kind, 0, start_ns, end_ns - start_ns, .value = 0});
}

/* Of a thinned capture, the filter gets each stretch that has detail. */
static void copy_window(struct trim *trim, struct interval window, struct excerpt_filter filter)
{
    const struct capture *capture = trim->selection->capture;
    interval_array parts = {0};
    intervals_intersect(&(interval_array){&window, 1, 0}, &trim->selection->kept, &parts);
    note_stretch(trim, EVENT_TRIMMED, trim->end_ns, window.start_ns);
    array_each (part, &parts) {
        filter.start_ns = part->start_ns;
        filter.end_ns = part->end_ns;
        leave_out(trim, part->start_ns);
        excerpt_copy(trim->source, &filter);
        trim->end_ns = MIN(part->end_ns, capture->duration_ns);
        excerpt_cut(trim->source, trim->end_ns);
        if (capture_property(capture, PROPERTY_THINNED))
            note_stretch(trim, EVENT_KEPT, part->start_ns, trim->end_ns);
    }
    leave_out(trim, MIN(window.end_ns, capture->duration_ns));
    array_free(&parts);
}

static void copy_windows(struct trim *trim)
{
    const struct selection *selection = trim->selection;
    const struct capture *capture = selection->capture;
    const struct query *query = selection->query;
    const struct capture_series *series = query->series ? capture_find_series(capture, query->series) : NULL;
    const char *names[] = {series && series->view ? capture_text(capture, capture_heap(capture)->is.name)
                                                  : query->series,
                           EXCERPT_NOTES, NULL};
    const char **categories = memory_zeroed(query->categories.count + 1, sizeof *categories);
    for (size_t i = 0; i < query->categories.count; i++)
        categories[i] = query->categories.items[i];
    array_each (window, &selection->windows) {
        if (window->start_ns > capture->duration_ns)
            break;
        copy_window(trim, *window,
                    (struct excerpt_filter){.series = query->series ? names : NULL,
                                            *categories ? categories : NULL,
                                            selection->chosen,
                                            .keeps_begun = true,
                                            .is_half_open = true});
    }
    free(categories);
}

static int write_selection(const struct selection *selection, int fd)
{
    int64_t step_ns = find_step_ns(selection);
    struct trim trim = {selection, writer_open(fd, "a temporary file", step_ns), NULL, 0};
    struct excerpt *excerpt = excerpt_new(trim.writer, step_ns, false);
    trim.source = excerpt_source_new(excerpt, selection->capture, 0, false);
    excerpt_copy_properties(trim.source);
    if (!selection->capture->is_complete)
        writer_property(trim.writer, PROPERTY_CUT, "yes");
    copy_windows(&trim);
    write_marks(&trim);
    write_turns(&trim);
    array_each (request, &selection->capture->requests)
        write_mark(
            &trim, *request,
            capture_text(selection->capture, capture_text_of_string(selection->capture, request->subject)));
    excerpt_flush(excerpt);
    excerpt_source_free(trim.source);
    excerpt_free(excerpt);
    return writer_close(trim.writer, trim.end_ns);
}

int trim_open(struct capture **out, struct selection *selection)
{
    const struct query *query = selection->query;
    *out = NULL;
    if (!query_picks_frames(query) && !query->skip_ns && !query->start_ns && !query->end_ns &&
        !query->threads.count && !query->categories.count && !query->series)
        return 0;
    if (!selection->windows.count || selection->windows.items->start_ns > selection->capture->duration_ns)
        return fail(-ERANGE, "the selection covers nothing of %s", selection->capture->path);
    int rc = selection_find_frames(selection), fd = rc < 0 ? rc : temporary_file();
    if (fd < 0)
        return fd;
    rc = write_selection(selection, fd);
    rc = rc < 0 ? rc : capture_open_fd(out, fd, selection->capture->path);
    close(fd);
    return rc;
}

static int write_capture(struct report *report)
{
    struct capture *trimmed;
    int rc = trim_open(&trimmed, &report->selection);
    const struct capture *capture = trimmed ? trimmed : report->capture;
    char buffer[65536];
    ssize_t got = 0;
    for (off_t at = 0;
         rc >= 0 && !ferror(report->results) && (got = pread(capture->fd, buffer, sizeof buffer, at)) > 0;
         at += got)
        fwrite(buffer, 1, (size_t)got, report->results);
    rc = got < 0 ? fail(-EIO, "cannot read %s: %s", capture->path, strerror(errno)) : rc;
    capture_close(trimmed);
    return rc;
}

const struct exporter judder_exporter = {
    "judder", {".judder"}, true, .write_timeline = write_capture, .is_private = true};
