#include "picture/scene_parts.h"

enum {
    GRAIN_COLUMNS = 2,
    BOXES_PER_COLUMN = 12, /* over all rows */
    LEAST_BOXES = 4096,
    BLOCK_COST = 50,           /* loading one takes as long as this many events */
    MOST_BLOCK_EVENTS = 16384, /* an entry may count for many */
};

#define SOUGHT_RANK TIME_LIMIT_NS

struct lane *scene_lane(struct scene *scene, uint32_t track)
{
    if (track >= scene->lane_of_track.count || (scene->is.chosen && !scene->is.chosen[track]))
        return NULL;
    uint32_t *number = &scene->lane_of_track.items[track];
    if (!*number && scene->lane_count < MOST_LANES) {
        scene->lanes[scene->lane_count].track = track;
        *number = (uint32_t)++scene->lane_count;
    } else if (!*number) {
        *number = UINT32_MAX;
        scene->more_tracks++;
    }
    return *number <= MOST_LANES ? &scene->lanes[*number - 1] : NULL;
}

static bool is_sought(struct scene *scene, uint32_t site)
{
    const struct capture *capture = scene->is.capture;
    if (site >= scene->is_sought.count)
        return false;
    uint8_t *known = &scene->is_sought.items[site];
    if (!*known)
        *known = 1 + !!strcasestr(capture_text(capture, capture_site(capture, site).name), scene->is.sought);
    return *known - 1;
}

void scene_add_site(struct scene *scene, struct lane *lane, enum layer layer, size_t level, struct box box)
{
    if (is_sought(scene, box.label % SYSTEM_SITE)) {
        scene->found.count++;
        scene->found.total_ns += MIN(box.total_ns, TIME_LIMIT_NS - scene->found.total_ns);
        box.rank += SOUGHT_RANK;
        if (box.rank > scene->found.longest.rank) {
            scene->found.longest = box;
            scene->found.track = lane->track;
        }
    }
    if (level < scene->is.depth)
        box_row_add(box_rows_at(&lane->layers[layer], level), box, scene->grain_ns);
}

uint64_t scene_cost(const struct scene *scene, const block_array *blocks)
{
    uint64_t cost = 0;
    array_each (block, blocks)
        if (block->first_ns <= scene->is.window.end_ns && block->last_ns >= scene->is.window.start_ns)
            cost += BLOCK_COST + MIN(block->count, MOST_BLOCK_EVENTS);
    return cost;
}

/* Many busy rows are drawn more coarsely than a few. */
static void fit_to_screen(struct scene *scene)
{
    int64_t length_ns = scene->is.window.end_ns - scene->is.window.start_ns;
    for (size_t boxes = SIZE_MAX;
         boxes > MAX(BOXES_PER_COLUMN * scene->is.width, LEAST_BOXES) && scene->grain_ns <= length_ns;
         scene->grain_ns += scene->grain_ns / 2 + 1) {
        boxes = 0;
        for (struct lane *lane = scene->lanes; lane < scene->lanes + scene->lane_count; lane++)
            for (enum layer layer = 0; layer < LAYERS; layer++)
                boxes += box_rows_coarsen(&lane->layers[layer], scene->grain_ns);
    }
}

static void scene_free(struct scene *scene)
{
    for (struct lane *lane = scene->lanes; lane < scene->lanes + scene->lane_count; lane++)
        for (enum layer layer = 0; layer < LAYERS; layer++)
            box_rows_free(&lane->layers[layer]);
    array_free(&scene->lane_of_track);
    intern_free(&scene->band_labels);
    lines_free(&scene->values);
    array_each (message, &scene->messages)
        free(message->text);
    array_free(&scene->messages);
    map_free(&scene->message_numbers);
    array_free(&scene->is_sought);
}

void scene_write(const struct scene_request *request, struct json *json)
{
    struct interval window = request->window;
    struct scene scene = {
        .is = *request,
        .grain_ns = MAX((window.end_ns - window.start_ns) / (int64_t)request->width * GRAIN_COLUMNS, 1),
        .values = {.range = window, .width = request->width}};
    array_extend(&scene.lane_of_track, request->capture->tracks.count);
    array_extend(&scene.is_sought, request->sought && *request->sought ? request->capture->sites.count : 0);
    /* However many threads there are, the frame's own is shown, and first. */
    size_t frame = frames_first_after(request->frames, window.start_ns);
    if (frame < request->frames->all.count && request->frames->all.items[frame].track)
        scene.has_first_lane = scene_lane(&scene, request->frames->all.items[frame].track);
    scene_add_zones(&scene);
    scene_add_samples(&scene);
    scene_add_notes(&scene);
    fit_to_screen(&scene);
    scene_write_json(&scene, json);
    scene_free(&scene);
}
