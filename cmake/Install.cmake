# The installed tree holds no absolute path, so it works wherever it is moved.
include(CMakePackageConfigHelpers)

file(RELATIVE_PATH JUDDER_LIB_TO_INCLUDE ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

function(judder_install_library target description)
  configure_file(cmake/library.pc.in ${target}.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/${target}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  install(FILES include/${target}.h TYPE INCLUDE)
  install(TARGETS ${target} EXPORT judder-targets)
endfunction()

judder_install_library(judder "Zones, frame marks and values for the judder profiler")
install(TARGETS judder_static EXPORT judder-targets)
if(TARGET judder-cli)
  judder_install_library(judder-kit "Records and reads judder captures")
  install(FILES include/judder-navigator.h include/judder-profile.h include/judder-stats.h TYPE INCLUDE)
  install(TARGETS judder-cli EXPORT judder-targets)
  install(DIRECTORY ${JUDDER_HOOKS_ROOT} DESTINATION ${CMAKE_INSTALL_LIBDIR})
  install(FILES README.md CHANGELOG.md CONTRIBUTING.md TYPE DOC)
  install(DIRECTORY docs TYPE DOC)
  include(cmake/Package.cmake)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/judder)
install(EXPORT judder-targets NAMESPACE judder:: DESTINATION ${package_folder})
# Every release keeps the interface of those before it.
write_basic_package_version_file(judder-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/judder-config.cmake ${PROJECT_BINARY_DIR}/judder-config-version.cmake DESTINATION ${package_folder})
install(FILES LICENSE TYPE DOC)
