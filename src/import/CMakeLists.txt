judder_layer(import USES analysis native PACKAGES libprotobuf-c libzstd zlib)

find_program(PROTOC_C protoc-c REQUIRED)
add_custom_command(OUTPUT pprof.pb-c.c pprof.pb-c.h DEPENDS pprof/pprof.proto
  COMMAND ${PROTOC_C} --c_out=. -I${CMAKE_CURRENT_SOURCE_DIR}/pprof pprof.proto)
target_sources(judder_import PRIVATE pprof.pb-c.c)
target_include_directories(judder_import SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
