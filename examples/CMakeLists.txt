add_executable(example-game game.c)
set_target_properties(example-game PROPERTIES OUTPUT_NAME game)
target_link_libraries(example-game PRIVATE judder::judder pthread)

foreach(name control events files numbers options sampling statistics)
  add_executable(example-profile-${name} profiles/${name}.c)
  target_link_libraries(example-profile-${name} PRIVATE judder::judder judder::kit pthread)
endforeach()

add_executable(example-navigate navigate.c)
set_target_properties(example-navigate PROPERTIES OUTPUT_NAME navigate)
target_link_libraries(example-navigate PRIVATE judder::kit)
judder_sanitize(example-navigate)
