/* What the unit tests share: cmocka, seeded numbers, and captures that live in memory. */
#ifndef JUDDER_TESTS_UNIT_SUPPORT_H
#define JUDDER_TESTS_UNIT_SUPPORT_H

#include "capture/codec/zone_decoder.h"
#include "capture/read/reader.h"
#include "capture/write/writer.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include <cmocka.h>

/* SplitMix64. */
static inline uint64_t random_bits(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

static inline uint64_t random_below(uint64_t *state, uint64_t limit)
{
    return random_bits(state) % limit;
}

/* Each length up to `most_bits` is as likely as any other. */
static inline uint64_t random_magnitude(uint64_t *state, unsigned most_bits)
{
    uint64_t bits = 1 + random_below(state, most_bits);
    return random_bits(state) >> (64 - bits);
}

static inline int memory_file(void)
{
    int fd = memfd_create("capture", MFD_CLOEXEC);
    assert_true(fd >= 0);
    return fd;
}

static inline struct capture *open_capture(int fd)
{
    char path[32];
    struct capture *capture = NULL;
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (capture_open(&capture, path) < 0)
        abort();
    return capture;
}

struct zone_event {
    uint32_t operation;
    int64_t time_ns;
};
typedef ARRAY(struct zone_event) zone_event_array;

/* Appends the block's events, and fills `open` with the zones that it restates. */
static inline void read_zone_block(struct capture *capture, const struct block *block, open_zone_array *open,
                                   zone_event_array *events)
{
    struct zone_decoder decoder;
    struct cursor wide;
    assert_true(capture_load(capture, block, &capture->contents));
    assert_true(zone_decoder_start(&decoder, &wide, block, &capture->contents, open));
    while (decoder.at < decoder.count) {
        uint32_t operation = zone_decoder_next(&decoder);
        array_push(events, (struct zone_event){operation, decoder.time_ns});
    }
    assert_false(wide.broken || wide.left);
}

#endif
