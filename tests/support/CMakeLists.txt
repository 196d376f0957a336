if(NOT JUDDER_CAPTURE_ONLY)
  add_executable(write_capture write_capture.c)
  target_link_libraries(write_capture PRIVATE judder_record)
  judder_sanitize(write_capture)

  add_executable(list_waits list_waits.c)
  target_link_libraries(list_waits PRIVATE judder_capture)
  judder_sanitize(list_waits)
endif()

add_executable(copy_capture copy_capture.c)
target_link_libraries(copy_capture PRIVATE judder_capture)
judder_sanitize(copy_capture)

add_executable(print_code_facts print_code_facts.c)
target_link_libraries(print_code_facts PRIVATE judder_capture)
judder_sanitize(print_code_facts)
