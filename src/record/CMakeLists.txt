judder_layer(record
  SOURCES arena_host.c arena_names.c async_spans.c children.c control_page.c decoder.c doctor.c drain.c drain_streams.c
          environment.c launch.c lives.c output_file.c permissions.c process_search.c record.c recording.c roster.c
          sampled.c timebase.c watched.c zone_batch.c
          # Allocations, locks and calls
          block_table.c heaps.c lock_waits.c reported_stacks.c traced_calls.c tracing.c
          # The JVM
          java_agent.c java_attach.c java_events.c java_names.c java_stacks.c
  USES night sampling watch)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)
target_include_directories(judder_record SYSTEM PRIVATE ${UTHASH_INCLUDE_DIR})
target_compile_definitions(judder_record PRIVATE JUDDER_BIN_TO_LIB="${JUDDER_BIN_TO_LIB}")
