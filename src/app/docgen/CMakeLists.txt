add_executable(judder-docgen main.c markdown.c page.c shells.c values.c)
target_link_libraries(judder-docgen PRIVATE judder_commands)

# A further argument is the folder to install the file in.
function(judder_describe kind template name)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(OUTPUT ${file} DEPENDS judder-docgen ${template} VERBATIM
    COMMAND judder-docgen ${kind} ${CMAKE_CURRENT_SOURCE_DIR}/${template} ${file})
  add_custom_target(judder-${kind} ALL DEPENDS ${file})
  if(ARGN)
    install(FILES ${file} DESTINATION ${ARGN})
  endif()
endfunction()

judder_describe(man judder.1.in judder.1 ${CMAKE_INSTALL_MANDIR}/man1)
judder_describe(bash judder.bash.in judder ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
judder_describe(zsh judder.zsh.in _judder ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
judder_describe(fish judder.fish.in judder.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
# `make docs` copies it to docs/reference, which is installed with the rest of the manual.
judder_describe(markdown commands.md.in commands.md)
