judder_layer(timers SOURCES timers.c)

# It stands beside the hooks, whose folders already cover each value of $PLATFORM.
add_library(judder-timers MODULE preload.c timers.c)
set_target_properties(judder-timers PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${JUDDER_HOOKS_ROOT}/${CMAKE_SYSTEM_PROCESSOR})
target_link_libraries(judder-timers PRIVATE pthread rt ${CMAKE_DL_LIBS})
target_link_options(judder-timers PRIVATE LINKER:-z,nodelete LINKER:-z,now)
add_dependencies(judder-timers judder-hooks)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_custom_command(TARGET judder-timers POST_BUILD WORKING_DIRECTORY ${JUDDER_HOOKS_ROOT}/i686 VERBATIM
    COMMAND ${CMAKE_COMMAND} -E create_symlink libjudder-hooks.so libjudder-timers.so)
endif()
