enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# judder_unit_test(map base) builds unit/test_map.c against the layer judder_base.
function(judder_unit_test name layer)
  add_executable(test_${name} ${PROJECT_SOURCE_DIR}/tests/unit/test_${name}.c)
  target_link_libraries(test_${name} PRIVATE judder_${layer} PkgConfig::cmocka)
  judder_sanitize(test_${name})
  add_test(NAME unit.${name} COMMAND test_${name})
endfunction()

add_subdirectory(symbols)
