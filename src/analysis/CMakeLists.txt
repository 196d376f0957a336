judder_layer(analysis
  SOURCES frames.c frames_from_marks.c frames_from_zones.c gaps.c intervals.c ledger.c paths.c query.c selection.c
          spikes.c stats.c tracks.c walk_spans.c walk_zones.c why.c zone_blame.c zone_totals.c
  USES capture)
