# Found through the link /lib, the targets would look for their headers in /include.
get_filename_component(judder_folder "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
include("${judder_folder}/judder-targets.cmake")
unset(judder_folder)
