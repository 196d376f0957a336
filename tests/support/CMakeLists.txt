if(NOT JUDDER_CAPTURE_ONLY)
  add_executable(write_capture write_capture.c)
  target_link_libraries(write_capture PRIVATE judder_night)
  judder_sanitize(write_capture)
endif()

add_executable(copy_capture copy_capture.c)
target_link_libraries(copy_capture PRIVATE judder_capture)
judder_sanitize(copy_capture)
