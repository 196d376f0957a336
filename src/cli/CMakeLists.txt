add_executable(judder-cli arguments.c columns.c convert.c doctor.c main.c open.c read.c record.c)
set_target_properties(judder-cli PROPERTIES
  OUTPUT_NAME judder EXPORT_NAME cli RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
target_link_libraries(judder-cli PRIVATE judder_kit)
target_sources(judder-cli PRIVATE live.c view.c viewer.c)
target_link_libraries(judder-cli PRIVATE judder_server)
judder_sanitize(judder-cli)
add_dependencies(judder-cli judder-hooks judder-timers)
