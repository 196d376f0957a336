judder_layer(capture USES base PACKAGES libzstd)
# At -O2, GCC leaves its loops over whole columns unvectorized.
set_source_files_properties(codec/zone_decoder.c
  PROPERTIES COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)
