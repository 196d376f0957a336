judder_layer(base PACKAGES libxxhash yajl)
find_library(UNISTRING_LIBRARY unistring REQUIRED)
target_link_libraries(judder_base PUBLIC ${UNISTRING_LIBRARY} m)
