judder_layer(commands EXCEPT ^main USES kit server)

add_executable(judder-cli main.c)
set_target_properties(judder-cli PROPERTIES
  OUTPUT_NAME judder EXPORT_NAME cli RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_BINDIR})
target_link_libraries(judder-cli PRIVATE judder_commands)
judder_sanitize(judder-cli)
if(JUDDER_SANITIZE MATCHES address AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  # The tests start it thousands of times, and this saves a fifth of each start.
  target_link_options(judder-cli PRIVATE -no-pie -static-libasan -static-libubsan)
endif()
add_dependencies(judder-cli judder-hooks judder-timers)
