judder_layer(formats
  SOURCES builder.c builder_output.c builder_series.c import.c importers.c input.c json_input.c json_pieces.c
          numbers.c output.c sorter.c source.c
          chrome.c chrome_event.c chrome_samples.c chrome_threads.c pairing.c
          folded.c
          tharsis.c
          mlpd.c mlpd_events.c mlpd_names.c mono_profile.c mprof.c mprof_events.c
  USES analysis
  PACKAGES libzstd zlib)

# Sampled profiles.
find_program(PROTOC_C protoc-c REQUIRED)
pkg_check_modules(protobuf REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
add_custom_command(OUTPUT pprof.pb-c.c pprof.pb-c.h DEPENDS pprof.proto
  COMMAND ${PROTOC_C} --c_out=. -I${CMAKE_CURRENT_SOURCE_DIR} pprof.proto)
target_sources(judder_formats PRIVATE
  cpuprofile.c gperftools.c native.c perf.c perf_line.c pprof.c pprof.pb-c.c speedscope.c)
target_include_directories(judder_formats SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(judder_formats PUBLIC judder_symbols PkgConfig::protobuf)
