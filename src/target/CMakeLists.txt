# One library for each value that the loader may give $PLATFORM in LD_PRELOAD.
set(JUDDER_HOOKS_ROOT ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR}/judder)
set(JUDDER_HOOKS_ROOT ${JUDDER_HOOKS_ROOT} PARENT_SCOPE)

add_subdirectory(old_glibc)

file(GLOB hooks CONFIGURE_DEPENDS graphics/*.c preload/*.c)
add_library(judder-hooks MODULE ${hooks} calls/events.c calls/open_calls.c ${JUDDER_PROBE_CORE})
set_target_properties(judder-hooks PROPERTIES JUDDER_IN_EVERY_PROCESS ON
  LIBRARY_OUTPUT_DIRECTORY ${JUDDER_HOOKS_ROOT}/${CMAKE_SYSTEM_PROCESSOR})
target_compile_definitions(judder-hooks PRIVATE JUDDER_PROBE_RANK=2)
target_compile_options(judder-hooks PRIVATE -O2 -fno-lto)
target_link_libraries(judder-hooks PRIVATE judder_old_glibc)
target_link_options(judder-hooks PRIVATE -static-libgcc
  LINKER:-z,nodelete LINKER:-z,now LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/preload/hooks.map)
set_property(TARGET judder-hooks PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/preload/hooks.map)

# The loader and stack samples both read return addresses, so each of these needs its kind of call. Link-time
# optimisation, turned off above, would blur them.
set_source_files_properties(alloc/detours.c preload/deep_binding.c preload/dlsym.c preload/sandbox.c
  PROPERTIES COMPILE_OPTIONS -foptimize-sibling-calls)
set_source_files_properties(preload/loader.c PROPERTIES COMPILE_OPTIONS -fno-optimize-sibling-calls)

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_custom_command(TARGET judder-hooks POST_BUILD WORKING_DIRECTORY ${JUDDER_HOOKS_ROOT} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E make_directory i686
    COMMAND ${CMAKE_C_COMPILER} -m32 -shared -nostdlib -x c /dev/null -o i686/libjudder-hooks.so
    COMMAND ${CMAKE_COMMAND} -E create_symlink i686 i586
    COMMAND ${CMAKE_COMMAND} -E create_symlink x86_64 haswell
    COMMAND ${CMAKE_COMMAND} -E create_symlink x86_64 xeon_phi)
endif()

# A library that the recorder preloads beside the hooks when it is needed.
function(judder_preloaded name)
  add_library(judder-${name} MODULE ${ARGN})
  set_target_properties(judder-${name} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${JUDDER_HOOKS_ROOT}/${CMAKE_SYSTEM_PROCESSOR})
  target_compile_options(judder-${name} PRIVATE -O2 -fno-plt)
  target_link_libraries(judder-${name} PRIVATE judder_old_glibc)
  target_link_options(judder-${name} PRIVATE LINKER:-z,nodelete LINKER:-z,now)
  add_dependencies(judder-${name} judder-hooks)
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    add_custom_command(TARGET judder-${name} POST_BUILD WORKING_DIRECTORY ${JUDDER_HOOKS_ROOT}/i686 VERBATIM
      COMMAND ${CMAKE_COMMAND} -E create_symlink libjudder-hooks.so libjudder-${name}.so)
  endif()
endfunction()

set(beside_hooks preload/exports.c)
judder_preloaded(alloc alloc/detours.c alloc/malloc.c alloc/new.c ${beside_hooks})
judder_preloaded(calls calls/entry_points.c ${beside_hooks})
judder_preloaded(locks locks/conditions.c locks/locks.c locks/relocks.c ${beside_hooks})

add_subdirectory(cpu_timers)
add_subdirectory(graphics/library)
add_subdirectory(jvm_agent)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  add_subdirectory(jumps)
  target_link_options(judder-locks PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/locks/locks.map)
  set_property(TARGET judder-locks APPEND PROPERTY LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/locks/locks.map)
  target_compile_options(judder-locks PRIVATE -fno-lto)
endif()
