judder_layer(stats
  SOURCES bag.c call_tree.c columns.c diff.c entry_pass.c jobs.c long_waits.c measure.c order.c publish.c roll_up.c settling.c
          stats.c views.c worker.c total_pass.c zone_pass.c
  USES analysis)
target_link_libraries(judder_stats PUBLIC pthread)
