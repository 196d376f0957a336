judder_layer(export
  SOURCES chrome.c export.c folded.c outline.c pprof.c speedscope.c svg.c trim.c
  USES formats report)
