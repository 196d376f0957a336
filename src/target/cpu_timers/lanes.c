#include "target/cpu_timers/lanes.h"

#include "target/cpu_timers/system_calls.h"

#include <sys/mman.h>

#define LANE_BYTES (TIMER_LANE_SHELVES * sizeof(struct timer_shelf))

static struct timer_header *header;
static struct timer_shelf *_Atomic lanes[TIMER_LANES]; /* from `first_lane` on, as far as they are mapped */
static unsigned first_lane;
static atomic_bool are_parents;

static size_t offset_of_lane(unsigned lane)
{
    return offsetof(struct timer_ring, shelves) + lane % TIMER_LANES * LANE_BYTES;
}

void lanes_use_ring(struct timer_ring *ring)
{
    header = &ring->header;
    for (size_t lane = 0; lane < TIMER_LANES; lane++)
        lanes[lane] = &ring->shelves[lane * TIMER_LANE_SHELVES];
}

bool lanes_map_first(struct timer_header *shared, int fd)
{
    header = shared;
    first_lane = header->next_lane++;
    long lane = RAW_CALL(SYS_mmap, NULL, LANE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
                         offset_of_lane(first_lane));
    lanes[0] = lane > 0 ? (struct timer_shelf *)lane : NULL;
    return lane > 0;
}

/* We keep no descriptor, since the program may close or count them. An old size of 0 makes mremap() map the
 * header's file once more, and locked if the header is. */
static struct timer_shelf *map_lane(unsigned lane)
{
    size_t offset = offset_of_lane(lane);
    RAW_CALL(SYS_munlock, header, TIMER_PAGE_BYTES);
    long start = RAW_CALL(SYS_mremap, header, 0, offset + LANE_BYTES, MREMAP_MAYMOVE);
    if (start < 0)
        return NULL;
    RAW_CALL(SYS_munmap, start, offset);
    return (struct timer_shelf *)((uintptr_t)start + offset);
}

void lanes_note_fork(void)
{
    are_parents = true;
}

void lanes_move_on(void)
{
    if (!are_parents || !atomic_exchange(&are_parents, false))
        return;
    unsigned number = header->next_lane++;
    struct timer_shelf *lane = map_lane(number);
    if (!lane)
        return;
    for (unsigned i = 0; i < TIMER_LANES && lanes[i]; i++)
        RAW_CALL(SYS_munmap, atomic_exchange(&lanes[i], NULL), LANE_BYTES);
    first_lane = number;
    lanes[0] = lane;
}

/* Without a lock, since among many busy threads its holder would wait long for a processor. */
static struct timer_shelf *own_lane(unsigned number, unsigned lane_limit)
{
    struct timer_shelf *none = NULL;
    struct timer_shelf *lane = lanes[number] || number >= lane_limit ? NULL : map_lane(first_lane + number);
    if (lane && !atomic_compare_exchange_strong(&lanes[number], &none, lane))
        RAW_CALL(SYS_munmap, lane, LANE_BYTES);
    return lanes[number];
}

static unsigned blocks_for(size_t stack_bytes)
{
    return (unsigned)((sizeof(struct timer_sample) + stack_bytes + TIMER_BLOCK_BYTES - 1) /
                      TIMER_BLOCK_BYTES);
}

/* Returns the first block, or -1. */
static int claim_blocks(struct timer_shelf_state *shelf, unsigned count)
{
    uint64_t used = shelf->used;
    for (unsigned first = 0; first + count <= TIMER_SHELF_BLOCKS; first++) {
        uint64_t bits = timer_block_bits(first, count);
        while (!(used & bits))
            if (atomic_compare_exchange_weak(&shelf->used, &used, used | bits))
                return (int)first;
    }
    return -1;
}

struct claim lanes_claim(size_t stack_bytes, unsigned lane_limit)
{
    lanes_move_on();
    unsigned count = blocks_for(stack_bytes);
    for (unsigned own = 0; own < TIMER_SHELVES; own++) {
        struct timer_shelf *lane = own_lane(own / TIMER_LANE_SHELVES, lane_limit);
        if (!lane)
            break;
        struct timer_shelf_state *shelf =
            &header->shelves[(first_lane * TIMER_LANE_SHELVES + own) % TIMER_SHELVES];
        int first = claim_blocks(shelf, count);
        if (first >= 0) {
            struct timer_sample *sample = (void *)lane[own % TIMER_LANE_SHELVES].blocks[first];
            sample->blocks = count;
            return (struct claim){sample, shelf, (unsigned)first};
        }
    }
    return (struct claim){0};
}

void lanes_publish(struct claim claim)
{
    unsigned claimed = claim.sample->blocks, needed = blocks_for(claim.sample->stack_bytes);
    if (needed < claimed && claimed <= TIMER_SHELF_BLOCKS - claim.first_block) {
        claim.sample->blocks = needed;
        claim.shelf->used &= ~timer_block_bits(claim.first_block + needed, claimed - needed);
    }
    claim.shelf->full |= timer_block_bits(claim.first_block, 1);
}
