judder_layer(night
  SOURCES choice.c compaction.c frame_times.c gap_merging.c inbox.c judge.c keeper.c outlet.c sift.c summing.c
          tally.c wishes.c
  USES analysis)
