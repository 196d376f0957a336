/* The columns of a block of zones. Each event has a byte in both operation columns and in one delta column.
 */
#ifndef JUDDER_CAPTURE_CODEC_ZONE_COLUMNS_H
#define JUDDER_CAPTURE_CODEC_ZONE_COLUMNS_H

#include <stdint.h>

enum zone_column {
    ZONES_PREFACE, /* the length of a step, then the zones open at the block's start */
    ZONES_OPERATION_LOW,
    ZONES_OPERATION_HIGH,
    /* The time after a begin is work and the time after an end mostly none, so they pack better apart. */
    ZONES_DELTA_AFTER_BEGIN,
    ZONES_DELTA_AFTER_END,
    ZONES_WIDE, /* in order of use, the numbers that did not fit */
    ZONES_SUMMARY,
};

enum {
    WIDE_OPERATION = 0xffff,
    WIDE_DELTA = 0xff,
};

struct open_zone {
    int64_t start; /* in steps while writing, in nanoseconds while reading */
    uint32_t site;
};

#endif
