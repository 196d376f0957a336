# CPack runs this on the installed tree, before it packs that.
cmake_policy(VERSION 3.21)
set(root ${CPACK_TEMPORARY_DIRECTORY})

function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY ${root} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(GLOB_RECURSE archives ${root}/*.a)
file(GLOB_RECURSE files ${root}/*)
set(binaries)
foreach(file ${files})
  if(NOT IS_SYMLINK ${file})
    file(READ ${file} start LIMIT 4 HEX)
    if(start STREQUAL 7f454c46) # ELF
      list(APPEND binaries ${file})
    endif()
  endif()
endforeach()

# CPack's own stripping would miss the preloaded libraries and the archive. Those libraries keep their symbols: they
# stand in the program's stacks, and `why` knows a wait for the GPU by the names of the Vulkan layer's functions.
set(strippable ${binaries})
list(FILTER strippable EXCLUDE REGEX "/judder/[^/]*/libjudder-[^/]*$")
run(${CPACK_JUDDER_STRIP} --strip-debug --enable-deterministic-archives ${binaries} ${archives})
run(${CPACK_JUDDER_STRIP} --strip-unneeded --remove-section=.comment ${strippable})

if(CPACK_GENERATOR STREQUAL DEB)
  run(gzip -9n usr/share/man/man1/judder.1)
  run(mv usr/share/zsh/site-functions usr/share/zsh/vendor-completions)
  run(cp usr/share/doc/judder/LICENSE usr/share/doc/judder/copyright)

  # CPack can ask dpkg-shlibdeps too, but then adds scripts that run ldconfig in place of the trigger.
  set(control ${CPACK_TOPLEVEL_DIRECTORY}/debian)
  file(WRITE ${control}/control "")
  file(WRITE ${control}/triggers "activate-noawait ldconfig\n")
  set(release "judder (>= ${CPACK_PACKAGE_VERSION})")
  file(WRITE ${control}/shlibs "libjudder 1 ${release}\nlibjudder-kit 1 ${release}\n")
  list(FILTER binaries EXCLUDE REGEX /judder/i686/[^/]*$) # empty, for 32-bit programs
  file(MAKE_DIRECTORY ${root}/DEBIAN) # by which it knows the package's root
  execute_process(COMMAND ${CPACK_JUDDER_SHLIBDEPS} -O --warnings=0 ${binaries}
    WORKING_DIRECTORY ${CPACK_TOPLEVEL_DIRECTORY} OUTPUT_VARIABLE needs COMMAND_ERROR_IS_FATAL ANY)
  run(rmdir DEBIAN)
  string(REGEX REPLACE "^shlibs:Depends=|\n" "" CPACK_DEBIAN_PACKAGE_DEPENDS "${needs}")
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${control}/shlibs ${control}/triggers)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
endif()
run(chmod -R u=rwX,go=rX .)
