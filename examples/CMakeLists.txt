add_executable(example-game game.c)
set_target_properties(example-game PROPERTIES OUTPUT_NAME game)
target_link_libraries(example-game PRIVATE judder::judder pthread)
