judder_layer(commands
  SOURCES arguments.c columns.c commands.c convert.c doctor.c live.c open.c read.c record.c view.c viewer.c
  USES kit server)

add_executable(judder-cli main.c)
set_target_properties(judder-cli PROPERTIES
  OUTPUT_NAME judder EXPORT_NAME cli RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
target_link_libraries(judder-cli PRIVATE judder_commands)
judder_sanitize(judder-cli)
add_dependencies(judder-cli judder-hooks judder-timers)
