# speedscope's package holds the schema that exports are checked against. npm works on a copy.
set(manifests ${CMAKE_CURRENT_SOURCE_DIR}/package.json ${CMAKE_CURRENT_SOURCE_DIR}/package-lock.json)
add_custom_command(OUTPUT installed
  COMMAND ${CMAKE_COMMAND} -E copy ${manifests} .
  COMMAND ${NPM} ci --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E touch installed
  DEPENDS ${manifests} COMMENT "Installing speedscope")
add_custom_target(peers ALL DEPENDS installed)
