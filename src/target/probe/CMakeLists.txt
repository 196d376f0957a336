include(${PROJECT_SOURCE_DIR}/cmake/SymbolVersions.cmake)

# The probe without its public functions, for the libraries that are loaded into unmodified programs.
set(core arena_view.c blocks.c chosen_blocks.c events.c host_socket.c names.c outlets.c pages.c process.c session.c
  shared_file.c stream.c table.c threads.c)
list(TRANSFORM core PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
set(JUDDER_PROBE_CORE ${core} PARENT_SCOPE)

add_library(judder_probe OBJECT api.c ${core})
# A program's debug build should not make its zones dearer.
target_compile_options(judder_probe PRIVATE -O2)

add_library(judder SHARED $<TARGET_OBJECTS:judder_probe>)
add_library(judder_static STATIC $<TARGET_OBJECTS:judder_probe>)
judder_version_symbols(judder judder.map judder.h)
set_target_properties(judder_static PROPERTIES OUTPUT_NAME judder EXPORT_NAME static)
target_link_options(judder PRIVATE LINKER:-z,nodelete LINKER:-z,now)

foreach(library judder judder_static)
  target_include_directories(${library} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE pthread ${CMAKE_DL_LIBS})
endforeach()
# Chunks pass between threads by way of the recorder's process, where ThreadSanitizer cannot follow them.
if(NOT JUDDER_SANITIZE STREQUAL thread)
  foreach(target judder_probe judder judder_static)
    judder_sanitize(${target})
  endforeach()
endif()
add_library(judder::judder ALIAS judder)
add_library(judder::static ALIAS judder_static)
