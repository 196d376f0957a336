judder_layer(report
  SOURCES frame_charts.c frames.c info.c log.c report.c stats.c table.c why.c why_causes.c why_text.c
  USES analysis)
