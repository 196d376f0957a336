judder_layer(formats
  SOURCES builder.c builder_output.c builder_series.c import.c importers.c input.c json_input.c json_pieces.c
          numbers.c output.c sorter.c source.c
          chrome.c chrome_event.c chrome_samples.c chrome_threads.c pairing.c
          folded.c
          tharsis.c
          mlpd.c mlpd_events.c mlpd_names.c mono_profile.c mprof.c mprof_events.c
  USES analysis
  PACKAGES libzstd zlib)
