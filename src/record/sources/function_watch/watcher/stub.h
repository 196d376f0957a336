/* Assembles a jump and the stub that it leads to (wire/jump_stub.h). The stub goes to a routine of judder's
 * library, which comes back to run the displaced instructions, and then the rest of the function. */
#ifndef JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_STUB_H
#define JUDDER_RECORD_SOURCES_FUNCTION_WATCH_WATCHER_STUB_H

#include "native/modules/address_space.h"
#include "native/x86/x86_decode.h"
#include "record/sources/function_watch/watcher/jump_site.h"
#include "wire/watcher.h"

bool stub_can_hold(const uint8_t *code, const struct x86_instruction *instruction);

/* A free page within a jump's reach of `place`, other than those of the earlier steps, or 0. */
uint64_t stub_find_page(pid_t pid, uint64_t place, const struct watcher_step *earlier, size_t count);

/* Completes a step whose `site` and `stub` are set. Returns the descriptor of the stub's file, or -1. */
int stub_make(const struct code_region *region, const struct jump_site *site, uint64_t routine,
              struct watcher_step *step);

#endif
