# A library that links to judder_old_glibc loads into any glibc from 2.31 on, whichever built it.
#
# The linker binds each call to the newest version of the function that it sees. So it is shown a stub in place of
# libc.so.6, which has only the versions that 2.31 had already. glibc keeps all of those for old programs.

# Not 2.31: the loader looks for each version in libc.so.6, and that one was only in libpthread.
set(newest_version 2.30)

execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libc.so.6
  OUTPUT_VARIABLE libc OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${CMAKE_COMMAND} -E env LC_ALL=C ${CMAKE_READELF} --dyn-syms --wide ${libc}
  OUTPUT_VARIABLE table COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "(FUNC|OBJECT) +[A-Z]+ +DEFAULT +[0-9]+ [A-Za-z0-9_]+@@?GLIBC_[0-9.]+" symbols "${table}")
foreach(symbol ${symbols})
  string(REGEX MATCH "^([A-Z]+) .* ([^ @]+)@+GLIBC_(.*)" symbol "${symbol}")
  set(name ${CMAKE_MATCH_2})
  if(CMAKE_MATCH_3 VERSION_LESS_EQUAL newest_version AND CMAKE_MATCH_3 VERSION_GREATER "0${version_of_${name}}")
    set(version_of_${name} ${CMAKE_MATCH_3})
    set(type_of_${name} ${CMAKE_MATCH_1})
    list(APPEND names ${name})
  endif()
endforeach()
list(REMOVE_DUPLICATES names)

foreach(name ${names})
  string(APPEND code "__asm__(\".globl ${name}; .type ${name}, STT_${type_of_${name}}; .size ${name}, 1; ${name}: .byte 0\");\n")
  string(APPEND names_of_${version_of_${name}} "  ${name};\n")
  list(APPEND versions ${version_of_${name}})
endforeach()
list(REMOVE_DUPLICATES versions)
foreach(version ${versions})
  string(APPEND map "GLIBC_${version} {\n${names_of_${version}}};\n")
endforeach()
file(CONFIGURE OUTPUT stub.c CONTENT "${code}")
file(CONFIGURE OUTPUT stub.map CONTENT "${map}")

# Not a target of its own, so that no user's flags reach it and no library gets its folder as a search path.
set(stub ${CMAKE_CURRENT_BINARY_DIR}/stub.so)
add_custom_command(OUTPUT ${stub} DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/stub.c ${CMAKE_CURRENT_BINARY_DIR}/stub.map VERBATIM
  COMMAND ${CMAKE_C_COMPILER} -shared -nostdlib -Wl,-soname=libc.so.6,--version-script=stub.map stub.c -o ${stub})
add_custom_target(judder_libc_stub DEPENDS ${stub})

add_library(judder_old_glibc STATIC newer_functions.c separate_functions.c)
set_target_properties(judder_old_glibc PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(judder_old_glibc PRIVATE -O2 -fno-lto)
add_dependencies(judder_old_glibc judder_libc_stub)

# The real libc.so.6 comes last, and the linker passes over it because it has the stub's name. Before 2.34, threads,
# dlopen() and timers were in libraries of their own, and libpthread comes by way of librt. A library with the
# property JUDDER_IN_EVERY_PROCESS does not ask for them: see separate_functions.c.
set(is_everywhere $<BOOL:$<TARGET_PROPERTY:JUDDER_IN_EVERY_PROCESS>>)
target_link_libraries(judder_old_glibc INTERFACE
  -Wl,--push-state,--as-needed,-l:libpthread.so.0,--$<$<NOT:${is_everywhere}>:no->as-needed,-l:libdl.so.2,-l:librt.so.1,--no-as-needed,${stub},--pop-state)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS separate_functions.c)
file(STRINGS separate_functions.c rows REGEX "^SEPARATE")
foreach(row ${rows})
  string(REGEX REPLACE "^SEPARATE.([a-z_]+).*" "\\1" name "${row}")
  target_link_options(judder_old_glibc INTERFACE $<${is_everywhere}:LINKER:--wrap=${name}>)
endforeach()
# Each segment of a library costs a process a mapping and a fault.
target_link_options(judder_old_glibc INTERFACE $<${is_everywhere}:LINKER:-z,noseparate-code>)
set_property(TARGET judder_old_glibc PROPERTY INTERFACE_LINK_DEPENDS ${stub})

# Some distributions turn these on by default, and each asks for a newer loader.
include(CheckLinkerFlag)
foreach(feature pack-relative-relocs mark-plt)
  string(MAKE_C_IDENTIFIER JUDDER_LINKER_HAS_${feature} is_known)
  check_linker_flag(C LINKER:--fatal-warnings,-z,no${feature} ${is_known})
  target_link_options(judder_old_glibc INTERFACE $<$<BOOL:${${is_known}}>:LINKER:-z,no${feature}>)
endforeach()
