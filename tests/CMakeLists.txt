pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# judder_unit_test(map base) builds unit/test_map.c against the layer judder_base.
function(judder_unit_test name layer)
  add_executable(test_${name} ${PROJECT_SOURCE_DIR}/tests/unit/test_${name}.c)
  target_link_libraries(test_${name} PRIVATE judder_${layer} PkgConfig::cmocka)
  judder_sanitize(test_${name})
  add_test(NAME unit.${name} COMMAND test_${name})
endfunction()

judder_unit_test(series capture)
judder_unit_test(excerpt capture)
judder_unit_test(format capture)
judder_unit_test(zone_packing capture)
if(JUDDER_CAPTURE_ONLY)
  return()
endif()

enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)

judder_unit_test(damage analysis)
judder_unit_test(inference check)
judder_unit_test(stats stats)
judder_unit_test(import formats)
judder_unit_test(navigator kit)

# All that touches the arena is compiled again, for ThreadSanitizer, which mixes with no other sanitizer.
if(NOT JUDDER_SANITIZE)
  judder_unit_test(ring record)
  set(draining arena_host.c arena_names.c decoder.c drain.c drain_streams.c zone_batch.c)
  list(TRANSFORM draining PREPEND ${PROJECT_SOURCE_DIR}/src/record/)
  target_sources(test_ring PRIVATE ${JUDDER_PROBE_CORE} ${draining})
  target_compile_options(test_ring PRIVATE -fsanitize=thread)
  target_link_options(test_ring PRIVATE -fsanitize=thread LINKER:--wrap=mmap)
  target_link_libraries(test_ring PRIVATE pthread ${CMAKE_DL_LIBS})
endif()

add_subdirectory(peers)
add_subdirectory(symbols)
add_subdirectory(fuzz)
