# One library for each value that the loader may give $PLATFORM in LD_PRELOAD.
set(hooks_root ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}/judder)
set(JUDDER_HOOKS_ROOT ${hooks_root} PARENT_SCOPE)

add_library(judder-hooks MODULE present.c ${JUDDER_PROBE_CORE})
set_target_properties(judder-hooks PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${hooks_root}/${CMAKE_SYSTEM_PROCESSOR})
target_compile_definitions(judder-hooks PRIVATE JUDDER_PROBE_RANK=2)
target_compile_options(judder-hooks PRIVATE -O2)
target_link_libraries(judder-hooks PRIVATE pthread ${CMAKE_DL_LIBS})
target_link_options(judder-hooks PRIVATE LINKER:-z,nodelete LINKER:-z,now)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_custom_command(TARGET judder-hooks POST_BUILD WORKING_DIRECTORY ${hooks_root} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory i686
    COMMAND ${CMAKE_C_COMPILER} -m32 -shared -nostdlib -x c /dev/null -o i686/libjudder-hooks.so
    COMMAND ${CMAKE_COMMAND} -E create_symlink i686 i586
    COMMAND ${CMAKE_COMMAND} -E create_symlink x86_64 haswell
    COMMAND ${CMAKE_COMMAND} -E create_symlink x86_64 xeon_phi)
endif()
