add_executable(judder-manual main.c page.c shells.c values.c)
target_link_libraries(judder-manual PRIVATE judder_commands)

function(judder_describe kind template folder name)
  set(file ${CMAKE_CURRENT_BINARY_DIR}/${name})
  add_custom_command(OUTPUT ${file} DEPENDS judder-manual ${template} VERBATIM
    COMMAND judder-manual ${kind} ${CMAKE_CURRENT_SOURCE_DIR}/${template} ${file})
  add_custom_target(judder-${kind} ALL DEPENDS ${file})
  install(FILES ${file} DESTINATION ${folder})
endfunction()

judder_describe(man judder.1.in ${CMAKE_INSTALL_MANDIR}/man1 judder.1)
judder_describe(bash judder.bash.in ${CMAKE_INSTALL_DATADIR}/bash-completion/completions judder)
judder_describe(zsh judder.zsh.in ${CMAKE_INSTALL_DATADIR}/zsh/site-functions _judder)
judder_describe(fish judder.fish.in ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d judder.fish)
