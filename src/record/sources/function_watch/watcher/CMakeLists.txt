judder_layer(watch SOURCES watch.c USES base)
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  return()
endif()

# Its name must not contain "judder": it has to outlive `pkill -9 judder` in order to disarm the program.
add_executable(frame-watcher
  breakpoints.c calls.c exits.c explain.c linkage.c main.c outbox.c processes.c restart.c rings.c samples.c search.c
  stops.c tasks.c threads.c traps.c)
set_target_properties(frame-watcher PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JUDDER_HOOKS_ROOT})
target_link_libraries(frame-watcher PRIVATE judder_symbols)
judder_sanitize(frame-watcher)
add_dependencies(judder_watch frame-watcher)

# This comes last, because installing the whole folder takes away the permission to execute.
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR}
  CALL install PROGRAMS $<TARGET_FILE:frame-watcher> DESTINATION ${CMAKE_INSTALL_LIBDIR}/judder)
