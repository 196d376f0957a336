# Its name must not contain "judder": it has to outlive `pkill -9 judder` in order to disarm the program.
file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(frame-watcher ${sources})
set_target_properties(frame-watcher PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JUDDER_HOOKS_ROOT})
target_link_libraries(frame-watcher PRIVATE judder_native judder_os)
judder_sanitize(frame-watcher)
add_dependencies(judder_record frame-watcher)

# This comes last, because installing the whole folder takes away the permission to execute.
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR}
  CALL install PROGRAMS $<TARGET_FILE:frame-watcher> DESTINATION ${CMAKE_INSTALL_LIBDIR}/judder)
