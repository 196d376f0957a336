/* Makes one account of a frame's time out of the pieces that several series give. */
#ifndef JUDDER_ANALYSIS_PIECE_TIDYING_H
#define JUDDER_ANALYSIS_PIECE_TIDYING_H

#include "analysis/ledger.h"

void ledger_tidy_pieces(struct ledger *ledger, const struct paths *functions);

#endif
