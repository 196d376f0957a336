file(GLOB kit CONFIGURE_DEPENDS kit/*.c)
add_library(judder_kit OBJECT ${kit})
target_link_libraries(judder_kit PUBLIC judder_output judder_record)
judder_sanitize(judder_kit)

# The library has a copy of the probe, so that it can wake whichever copy serves the process. The command has none.
file(GLOB self_profile CONFIGURE_DEPENDS self_profile/*.c)
add_library(judder-kit SHARED ${self_profile} ${JUDDER_PROBE_CORE})
set_target_properties(judder-kit PROPERTIES EXPORT_NAME kit)
judder_version_symbols(judder-kit kit/judder-kit.map
  judder-kit.h judder-navigator.h judder-profile.h judder-stats.h)
target_link_libraries(judder-kit PRIVATE judder_kit pthread ${CMAKE_DL_LIBS})
target_include_directories(judder-kit INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# A signal handler may stay behind.
target_link_options(judder-kit PRIVATE LINKER:-z,nodelete)
judder_sanitize(judder-kit)
add_library(judder::kit ALIAS judder-kit)
