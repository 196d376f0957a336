judder_layer(capture
  SOURCES block.c damage.c definitions.c entry_coding.c event_order.c heap_coding.c reader.c records.c
          excerpt.c excerpt_events.c excerpt_series.c excerpt_zones.c follower.c totals.c
          series_reader.c series_writer.c writer.c writer_zones.c zone_decoder.c zone_encoder.c zone_packing.c zone_sieve.c
  USES base
  PACKAGES libzstd)
# At -O2, GCC leaves their loops over whole columns unvectorized.
set_source_files_properties(zone_decoder.c zone_encoder.c PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
