#include "capture/read/damage.h"

static void note(struct capture *capture, int64_t start_ns, int64_t end_ns)
{
    array_push(&capture->gaps,
               (struct event){.kind = EVENT_DAMAGE, .time_ns = start_ns, .duration_ns = end_ns - start_ns});
}

void damage_in_block(struct capture *capture, const struct block *block)
{
    capture->damaged_blocks++;
    if (block->type == BLOCK_MARKS || block->type == BLOCK_GAPS)
        note(capture, block->first_ns, block->last_ns);
}

void damage_between_blocks(struct capture *capture)
{
    if (capture->open_damage)
        return;
    note(capture, capture->watermark_ns, capture->duration_ns);
    capture->open_damage = capture->gaps.count;
}

void damage_follow(struct capture *capture, const struct block *block)
{
    if (!capture->open_damage)
        return;
    struct event *damage = &capture->gaps.items[capture->open_damage - 1];
    bool is_watermark = block->type == BLOCK_WATERMARK || block->type == BLOCK_END;
    /* A supplied span may have put the capture's duration past the watermark. */
    damage->duration_ns = (is_watermark ? capture->watermark_ns : capture->duration_ns) - damage->time_ns;
    if (is_watermark)
        capture->open_damage = 0;
}
