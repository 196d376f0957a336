judder_layer(timers SOURCES timers.c)

judder_preloaded(timers preload.c timers.c)
target_link_libraries(judder-timers PRIVATE pthread rt ${CMAKE_DL_LIBS})
