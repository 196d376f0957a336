add_subdirectory(server)
add_subdirectory(cli)
# It has to run where it is built.
if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_subdirectory(docgen)
endif()
