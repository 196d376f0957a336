/* Keeps each call of a function a real call of that one function. */
#ifndef JUDDER_TESTS_FRAME_ON_OPAQUE_H
#define JUDDER_TESTS_FRAME_ON_OPAQUE_H

#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif

#endif
