/* What the wrappers of graphics calls send. */
#ifndef JUDDER_WIRE_GRAPHICS_H
#define JUDDER_WIRE_GRAPHICS_H

#include <stdint.h>

/* In the arena's header. */
enum wire_graphics_flag {
    WIRE_WANTS_GRAPHICS_CALLS = 1,
    WIRE_WANTS_GPU_TIME = 2,
};

enum wire_graphics_object {
    WIRE_NO_OBJECT,
    WIRE_SHADER, /* or a program of them */
    WIRE_PIPELINE,
    WIRE_IMAGE,
    WIRE_BUFFER,
    WIRE_FENCE,
    WIRE_GRAPHICS_OBJECTS
};

enum {
    WIRE_OBJECT_NAME_BYTES = 64,
    WIRE_MAX_GPU_STAMPS = 128,
};

/* The body of WIRE_GRAPHICS_CALL, whose name is the call's and whose time is its end. Without a name, it only
 * renames the object. */
struct wire_graphics_call {
    uint64_t start_ticks;
    uint64_t bytes;     /* 0: unknown, as for each extent */
    uint32_t extent[3]; /* of an image */
    uint32_t object;    /* enum wire_graphics_object */
    uint32_t serial;    /* of an object that may be renamed, or 0; no other in the process has it */
    uint32_t is_first_draw;
    char object_name[WIRE_OBJECT_NAME_BYTES];
};

/* A zone begins on the GPU, or without a name the innermost one ends. */
struct wire_gpu_stamp {
    uint64_t time_ns; /* on CLOCK_MONOTONIC */
    uint64_t name;
};

/* The body of WIRE_GPU_WORK, as far as it has stamps. The first begins the work and the last ends it, with
 * whatever is open, so their names are unused. With no stamps, some work went unmeasured. */
struct wire_gpu_work {
    uint64_t submitted_ticks;
    uint32_t queue; /* counts from 0 in each process */
    uint32_t stamp_count;
    struct wire_gpu_stamp stamps[WIRE_MAX_GPU_STAMPS];
};

#endif
