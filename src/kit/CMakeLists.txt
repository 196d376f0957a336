add_library(judder_kit OBJECT check.c doctor.c kit.c stats.c stats_rows.c)
target_link_libraries(judder_kit PUBLIC judder_formats judder_record judder_report)
target_sources(judder_kit PRIVATE navigator.c)
target_link_libraries(judder_kit PUBLIC judder_navigator)
target_sources(judder_kit PRIVATE export.c)
target_link_libraries(judder_kit PUBLIC judder_export)
judder_sanitize(judder_kit)

add_library(judder-kit SHARED)
set_target_properties(judder-kit PROPERTIES VERSION 1.0.0 SOVERSION 1 EXPORT_NAME kit)
target_link_libraries(judder-kit PRIVATE judder_kit)
target_include_directories(judder-kit INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Static libraries such as libiberty would otherwise export their names through ours. A signal handler may stay behind.
target_link_options(judder-kit PRIVATE LINKER:--exclude-libs,ALL LINKER:-z,nodelete)
judder_sanitize(judder-kit)
add_library(judder::kit ALIAS judder-kit)
