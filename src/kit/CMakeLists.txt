add_library(judder-kit SHARED kit.c)
set_target_properties(judder-kit PROPERTIES VERSION 1.0.0 SOVERSION 1 EXPORT_NAME kit)
target_link_libraries(judder-kit PRIVATE judder_record judder_report)
target_include_directories(judder-kit INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Static libraries such as libiberty would otherwise export their names through ours.
target_link_options(judder-kit PRIVATE LINKER:--exclude-libs,ALL)
judder_sanitize(judder-kit)
add_library(judder::kit ALIAS judder-kit)
