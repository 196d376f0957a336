# Its name must not contain "judder": a signal from `pkill judder` would pass for one to the whole group.
add_executable(signal-witness main.c)
set_target_properties(signal-witness PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${JUDDER_HOOKS_ROOT})
target_include_directories(signal-witness PRIVATE ${PROJECT_SOURCE_DIR}/src)
add_dependencies(judder_record signal-witness)

# This comes last, because installing the whole folder takes away the permission to execute.
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR}
  CALL install PROGRAMS $<TARGET_FILE:signal-witness> DESTINATION ${CMAKE_INSTALL_LIBDIR}/judder)
