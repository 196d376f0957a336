judder_layer(base
  SOURCES bytes.c error.c intern.c json.c json_lexer.c map.c memory.c text.c units.c
  PACKAGES libxxhash yajl)
find_library(UNISTRING_LIBRARY unistring REQUIRED)
target_link_libraries(judder_base PUBLIC ${UNISTRING_LIBRARY} m)
