/* Tells the way in which a sample or a wait spent its time. */
#ifndef JUDDER_ANALYSIS_PIECE_KINDS_H
#define JUDDER_ANALYSIS_PIECE_KINDS_H

#include "analysis/ledger.h"

enum cause_kind piece_kind(struct ledger_paths *paths, uint32_t path, enum entry_state state);

#endif
