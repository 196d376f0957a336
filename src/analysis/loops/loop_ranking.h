/* Describes the loops that were found, and tells the main one from those that serve it or keep house. */
#ifndef JUDDER_ANALYSIS_LOOPS_LOOP_RANKING_H
#define JUDDER_ANALYSIS_LOOPS_LOOP_RANKING_H

#include "analysis/loops/loop_finder.h"

/* Lists those that have enough turns, the main one first. */
void loop_ranking_list(const struct loop_finder *finder, loop_facts_array *loops);

#endif
