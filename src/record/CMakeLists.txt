judder_layer(record EXCEPT "/(watcher|witness_program)/" USES analysis cpu_timers native os)
target_compile_definitions(judder_record PRIVATE JUDDER_BIN_TO_LIB="${JUDDER_BIN_TO_LIB}")

# Watched present calls end a turn by the same rule as hooked ones.
target_sources(judder_record PRIVATE ../target/graphics/turns.c)

# The names of system calls come from the C library's headers.
execute_process(COMMAND ${CMAKE_C_COMPILER} -dM -E -include sys/syscall.h -x c /dev/null
  OUTPUT_VARIABLE macros COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "SYS_[a-z0-9_]+" calls "${macros}")
list(SORT calls)
list(TRANSFORM calls REPLACE "SYS_(.*)" "[SYS_\\1] = \"[\\1]\",")
list(JOIN calls "\n" labels)
file(GENERATE OUTPUT system_call_labels.h CONTENT "${labels}\n")
target_include_directories(judder_record PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

add_subdirectory(launch/witness_program)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_subdirectory(sources/function_watch/watcher)
endif()
