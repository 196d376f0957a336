judder_layer(analysis
  SOURCES behind.c frames.c frames_from_marks.c frames_from_zones.c gaps.c heap_peak.c intervals.c ledger.c paths.c piece_kinds.c
          piece_sums.c query.c query_stats.c selection.c spikes.c stack_blame.c stack_paths.c stack_tree.c tracks.c
          verdicts.c walk_entries.c walk_spans.c walk_zones.c why.c zone_blame.c
          alloc_blame.c gc_blame.c heap_summary.c piece_tidying.c timeline.c
          block_zones.c coverage.c hang.c ordinary.c percentile.c loop_guess.c other_loops.c other_uses.c
  USES capture)
target_link_libraries(judder_analysis PUBLIC m)
