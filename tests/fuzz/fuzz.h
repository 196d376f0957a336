/* What the fuzzers share. */
#ifndef JUDDER_TESTS_FUZZ_FUZZ_H
#define JUDDER_TESTS_FUZZ_FUZZ_H

#include "base/bytes.h"

struct capture;

/* Each fuzzer's entry, under libFuzzer's name for it. */
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

void require(bool holds, const char *what);

/* Replaces the content of the fuzzer's one file, which lives in memory, and returns its descriptor. */
int file_with(const void *bytes, size_t length);
const char *file_path(void);

/* For a capture that judder wrote: all its blocks must load, and all in them must lie inside it. */
void require_sound(struct capture *capture);

#endif
