judder_layer(server USES output PACKAGES libmicrohttpd)
target_link_libraries(judder_server PUBLIC pthread)

# npm works on a copy, so that nothing is written among the sources.
find_program(NPM npm REQUIRED)
set(viewer ${PROJECT_SOURCE_DIR}/viewer)
set(copy ${CMAKE_CURRENT_BINARY_DIR}/viewer)
set(page ${copy}/page/index.html ${copy}/page/app.js ${copy}/page/app.css)
set(manifests ${viewer}/package.json ${viewer}/package-lock.json)
file(GLOB_RECURSE page_sources CONFIGURE_DEPENDS ${viewer}/src/*)
file(MAKE_DIRECTORY ${copy})
add_custom_command(OUTPUT ${copy}/installed
  COMMAND ${CMAKE_COMMAND} -E copy ${manifests} .
  COMMAND ${NPM} ci --omit=dev --ignore-scripts --no-audit --no-fund --no-update-notifier --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E touch installed
  DEPENDS ${manifests} WORKING_DIRECTORY ${copy} COMMENT "Installing the page's packages")
add_custom_command(OUTPUT ${page}
  COMMAND ${CMAKE_COMMAND} -E rm -rf src
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${viewer}/src src
  COMMAND ${CMAKE_COMMAND} -E copy ${viewer}/build.mjs ${viewer}/tsconfig.json .
  COMMAND ${NPM} run --silent --no-update-notifier build -- page
  DEPENDS ${copy}/installed ${viewer}/build.mjs ${viewer}/tsconfig.json ${page_sources}
  WORKING_DIRECTORY ${copy} COMMENT "Bundling the page")
set_source_files_properties(page.c PROPERTIES OBJECT_DEPENDS "${page}" COMPILE_DEFINITIONS PAGE_FOLDER="${copy}/page")
