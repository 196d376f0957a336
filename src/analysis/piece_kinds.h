/* Tells the way in which a sample or a wait spent its time. */
#ifndef JUDDER_ANALYSIS_PIECE_KINDS_H
#define JUDDER_ANALYSIS_PIECE_KINDS_H

#include "analysis/ledger.h"

/* Marks the functions up to this path by what their names say, and returns that for the path. */
enum cause_kind note_function_names(struct ledger_paths *paths, uint32_t path);

enum cause_kind piece_kind(struct ledger_paths *paths, uint32_t path, enum entry_state state);

#endif
