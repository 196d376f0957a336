add_library(judder_kit OBJECT check.c doctor.c kit.c stats.c stats_rows.c)
target_link_libraries(judder_kit PUBLIC judder_formats judder_record judder_report)
target_sources(judder_kit PRIVATE navigator.c)
target_link_libraries(judder_kit PUBLIC judder_navigator)
target_sources(judder_kit PRIVATE export.c)
target_link_libraries(judder_kit PUBLIC judder_export)
judder_sanitize(judder_kit)

add_library(judder-kit SHARED)
set_target_properties(judder-kit PROPERTIES EXPORT_NAME kit)
judder_version_symbols(judder-kit judder-kit.map judder-kit.h judder-navigator.h judder-profile.h judder-stats.h)
target_link_libraries(judder-kit PRIVATE judder_kit)
target_include_directories(judder-kit INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# A signal handler may stay behind.
target_link_options(judder-kit PRIVATE LINKER:-z,nodelete)
judder_sanitize(judder-kit)
add_library(judder::kit ALIAS judder-kit)
