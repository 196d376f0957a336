# What CPack makes of the installed tree: a tarball and, where dpkg is at home, a .deb.
find_program(CPACK_JUDDER_SHLIBDEPS dpkg-shlibdeps)
set(CPACK_GENERATOR TGZ)
if(CPACK_JUDDER_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()

set(CPACK_PACKAGE_CONTACT "The judder authors" CACHE STRING "The packages' maintainer, as Name <address>")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "profiler that tells why a frame was slow")
set(CPACK_PACKAGE_DESCRIPTION "\
judder records a game, an audio engine, a control loop or a server, finds the
frames that took too long, and names their causes. The program needs no change,
no frame pointers and no root.

This package holds the command, its viewer, the libraries and their headers.")
set(CPACK_PACKAGE_FILE_NAME judder-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/PreparePackage.cmake)
set(CPACK_JUDDER_STRIP ${CMAKE_STRIP})
set(CPACK_SOURCE_GENERATOR "")

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
