judder_layer(sampling
  SOURCES family.c kernel_time.c namer.c perf_events.c perf_source.c poll_source.c procfs.c sampler.c scene.c
          stack_table.c symbol_lookup.c timer_source.c waits.c
  USES symbols timers)
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)
target_include_directories(judder_sampling SYSTEM PRIVATE ${UTHASH_INCLUDE_DIR})

# The names of system calls come from the C library's headers.
execute_process(COMMAND ${CMAKE_C_COMPILER} -dM -E -include sys/syscall.h -x c /dev/null
  OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "SYS_[a-z0-9_]+" calls "${macros}")
list(SORT calls)
list(TRANSFORM calls REPLACE "SYS_(.*)" "[SYS_\\1] = \"[\\1]\",")
list(JOIN calls "\n" labels)
file(GENERATE OUTPUT system_call_labels.h CONTENT "${labels}\n")
target_include_directories(judder_sampling PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
