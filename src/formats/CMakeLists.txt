judder_layer(formats
  SOURCES builder.c builder_output.c import.c importers.c input.c json_input.c numbers.c output.c sorter.c source.c
          folded.c
  USES analysis
  PACKAGES libzstd zlib)
