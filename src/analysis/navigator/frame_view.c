#include "analysis/navigator/frame_view.h"

#include "analysis/query/block_zones.h"
#include "capture/read/event_order.h"

struct filling {
    struct frame_view *view;
    const struct capture *capture;
    struct map numbers; /* by track */
    int64_t start_ns, end_ns;
};

static struct thread_view *thread_of(struct filling *filling, uint32_t track)
{
    if (!map_get(&filling->numbers, track)) {
        array_push(&filling->view->threads, (struct thread_view){.track = track});
        map_put(&filling->numbers, track, (uint32_t)filling->view->threads.count);
    }
    return &filling->view->threads.items[map_get(&filling->numbers, track) - 1];
}

static bool is_in_frame(const struct filling *filling, int64_t start_ns, int64_t end_ns)
{
    return start_ns == filling->start_ns || (start_ns < filling->end_ns && end_ns > filling->start_ns);
}

static void take_zone(void *context, const struct whole_zone *zone)
{
    struct filling *filling = context;
    const struct capture *capture = filling->capture;
    if (!is_in_frame(filling, zone->start_ns, zone->end_ns))
        return;
    struct site site = capture_site(capture, zone->site);
    struct thread_view *thread = thread_of(filling, zone->track);
    array_push(
        &thread->zones,
        (struct judder_view_zone){sizeof(struct judder_view_zone), capture_text(capture, site.name),
                                  capture_text(capture, site.category), capture_text(capture, site.file),
                                  site.line, zone->depth, zone->start_ns, zone->end_ns - zone->start_ns,
                                  MIN(zone->end_ns, filling->end_ns) - MAX(zone->start_ns, filling->start_ns),
                                  !zone->is_finished});
}

double note_number(const struct event *note)
{
    double real;
    memcpy(&real, &note->value, sizeof real);
    return note->kind == EVENT_REAL || note->kind == EVENT_ZONE_REAL ? real : (double)(int64_t)note->value;
}

static void take_note(void *context, const struct event *note)
{
    struct filling *filling = context;
    if (note->kind > EVENT_MESSAGE || !is_in_frame(filling, note->time_ns, note->time_ns))
        return;
    struct thread_view *thread = thread_of(filling, note->track);
    bool is_integer = note->kind == EVENT_INTEGER;
    if (note->kind == EVENT_MESSAGE)
        array_push(&thread->messages, (struct judder_view_message){sizeof(struct judder_view_message),
                                                                   string_copy(note->text ? note->text : ""),
                                                                   note->time_ns, (int)note->value});
    else
        array_push(
            &thread->values,
            (struct judder_view_value){
                sizeof(struct judder_view_value),
                capture_text(filling->capture, capture_text_of_string(filling->capture, note->subject)),
                note->time_ns, note_number(note), is_integer ? (int64_t)note->value : 0, is_integer});
}

static int by_start(const void *first, const void *second)
{
    const struct judder_view_zone *a = first, *b = second;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns) : COMPARE(a->depth, b->depth);
}

static int by_track(const void *a, const void *b)
{
    return COMPARE(((const struct thread_view *)a)->track, ((const struct thread_view *)b)->track);
}

void frame_view_show(struct frame_view *view, struct capture *capture, const struct frame *frame)
{
    if (view->offset == capture->next_offset && view->frame.start_ns == frame->start_ns &&
        view->frame.duration_ns == frame->duration_ns)
        return;
    frame_view_free(view);
    *view = (struct frame_view){.frame = *frame, .offset = capture->next_offset};
    struct filling filling = {view, capture, {0}, frame->start_ns, frame_end_ns(frame)};
    struct interval window = {filling.start_ns, filling.end_ns};
    struct zone_reader reader = {.capture = capture};
    for (reader.track = 1; reader.track < capture->tracks.count; reader.track++)
        zone_reader_window(&reader, window, take_zone, &filling);
    zone_reader_free(&reader);
    walk_spans(&(struct walk){capture, .windows = &(interval_array){&window, 1, 1}, .on_zone = take_zone,
                              .context = &filling});
    capture_visit_notes(capture, window.start_ns, window.end_ns, take_note, &filling);
    map_free(&filling.numbers);
    array_sort(&view->threads, by_track);
    array_each (thread, &view->threads) {
        const struct track *track = &capture->tracks.items[thread->track].is;
        array_sort(&thread->zones, by_start);
        thread->is = (struct judder_view_thread){sizeof thread->is,
                                                 capture_text(capture, track->name),
                                                 track->pid,
                                                 track->tid,
                                                 thread->zones.count,
                                                 thread->values.count,
                                                 thread->messages.count};
    }
}

void frame_view_free(struct frame_view *view)
{
    array_each (thread, &view->threads) {
        array_each (message, &thread->messages)
            free((char *)message->text);
        array_free(&thread->zones);
        array_free(&thread->values);
        array_free(&thread->messages);
    }
    array_free(&view->threads);
}
