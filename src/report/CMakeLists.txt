judder_layer(report
  SOURCES diff.c frame_charts.c frames.c hangs.c heap.c info.c left_out.c log.c report.c stats.c stats_rows.c table.c why.c why_causes.c why_text.c
          check.c log_filter.c
  USES stats check)
