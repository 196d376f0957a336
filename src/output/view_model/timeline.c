#include "output/view_model/timeline_parts.h"

enum {
    GRAIN_COLUMNS = 2,
    BOXES_PER_COLUMN = 12, /* over all rows */
    MIN_BOXES = 4096,
    BLOCK_COST = 50,          /* loading one takes as long as this many events */
    MAX_BLOCK_EVENTS = 16384, /* an entry may count for many */
};

#define SOUGHT_RANK TIME_LIMIT_NS

struct lane *timeline_lane(struct timeline *timeline, uint32_t track)
{
    if (track >= timeline->lane_of_track.count || (timeline->is.chosen && !timeline->is.chosen[track]))
        return NULL;
    uint32_t *number = &timeline->lane_of_track.items[track];
    if (!*number && timeline->lane_count < MAX_LANES) {
        timeline->lanes[timeline->lane_count].track = track;
        *number = (uint32_t)++timeline->lane_count;
    } else if (!*number) {
        *number = UINT32_MAX;
        timeline->more_tracks++;
    }
    return *number <= MAX_LANES ? &timeline->lanes[*number - 1] : NULL;
}

static bool is_sought(struct timeline *timeline, uint32_t site)
{
    const struct capture *capture = timeline->is.capture;
    if (site >= timeline->is_sought.count)
        return false;
    uint8_t *known = &timeline->is_sought.items[site];
    if (!*known)
        *known =
            1 + !!strcasestr(capture_text(capture, capture_site(capture, site).name), timeline->is.sought);
    return *known - 1;
}

void timeline_add_site(struct timeline *timeline, struct lane *lane, enum layer layer, size_t level,
                       struct box box)
{
    if (is_sought(timeline, box.label % SYSTEM_SITE)) {
        timeline->found.count++;
        timeline->found.total_ns += MIN(box.total_ns, TIME_LIMIT_NS - timeline->found.total_ns);
        box.rank += SOUGHT_RANK;
        if (box.rank > timeline->found.longest.rank) {
            timeline->found.longest = box;
            timeline->found.track = lane->track;
        }
    }
    if (level < timeline->is.depth)
        box_row_add(box_rows_at(&lane->layers[layer], level), box, timeline->grain_ns);
}

uint64_t timeline_cost(const struct timeline *timeline, const block_array *blocks)
{
    uint64_t cost = 0;
    array_each (block, blocks)
        if (block->first_ns <= timeline->is.window.end_ns && block->last_ns >= timeline->is.window.start_ns)
            cost += BLOCK_COST + MIN(block->count, MAX_BLOCK_EVENTS);
    return cost;
}

/* Many busy rows are drawn more coarsely than a few. */
static void fit_to_screen(struct timeline *timeline)
{
    int64_t length_ns = timeline->is.window.end_ns - timeline->is.window.start_ns;
    for (size_t boxes = SIZE_MAX;
         boxes > MAX(BOXES_PER_COLUMN * timeline->is.width, MIN_BOXES) && timeline->grain_ns <= length_ns;
         timeline->grain_ns += timeline->grain_ns / 2 + 1) {
        boxes = 0;
        for (struct lane *lane = timeline->lanes; lane < timeline->lanes + timeline->lane_count; lane++)
            for (enum layer layer = 0; layer < LAYERS; layer++)
                boxes += box_rows_coarsen(&lane->layers[layer], timeline->grain_ns);
    }
}

static void timeline_free(struct timeline *timeline)
{
    for (struct lane *lane = timeline->lanes; lane < timeline->lanes + timeline->lane_count; lane++)
        for (enum layer layer = 0; layer < LAYERS; layer++)
            box_rows_free(&lane->layers[layer]);
    array_free(&timeline->lane_of_track);
    intern_free(&timeline->band_labels);
    lines_free(&timeline->values);
    array_each (message, &timeline->messages)
        free(message->text);
    array_free(&timeline->messages);
    map_free(&timeline->message_numbers);
    array_free(&timeline->is_sought);
}

void timeline_write(const struct timeline_request *request, struct json *json)
{
    struct interval window = request->window;
    struct timeline timeline = {
        .is = *request,
        .grain_ns = MAX((window.end_ns - window.start_ns) / (int64_t)request->width * GRAIN_COLUMNS, 1),
        .values = {.range = window, .width = request->width}};
    array_extend(&timeline.lane_of_track, request->capture->tracks.count);
    array_extend(&timeline.is_sought,
                 request->sought && *request->sought ? request->capture->sites.count : 0);
    /* However many threads there are, the frame's own is shown, and first. */
    size_t frame = frames_first_after(request->frames, window.start_ns);
    if (frame < request->frames->all.count && request->frames->all.items[frame].track)
        timeline.has_first_lane = timeline_lane(&timeline, request->frames->all.items[frame].track);
    timeline_add_zones(&timeline);
    timeline_add_samples(&timeline);
    timeline_add_notes(&timeline);
    fit_to_screen(&timeline);
    timeline_write_json(&timeline, json);
    timeline_free(&timeline);
}
