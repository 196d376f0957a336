# libFuzzer needs clang's coverage, so clang compiles the parsers once more. All else comes from the usual layers.
find_program(JUDDER_CLANG clang REQUIRED)
execute_process(COMMAND ${JUDDER_CLANG} -print-file-name=libclang_rt.fuzzer-${CMAKE_SYSTEM_PROCESSOR}.a
  OUTPUT_VARIABLE libfuzzer OUTPUT_STRIP_TRAILING_WHITESPACE)

add_executable(fuzz-import fuzz_import.c)
get_target_property(parsers judder_formats SOURCES)
list(FILTER parsers INCLUDE REGEX "\\.c$")
list(FILTER parsers EXCLUDE REGEX "\\.pb-c\\.c$")
foreach(source ${parsers} ../base/json_lexer.c)
  cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/src/formats NORMALIZE)
  string(MAKE_C_IDENTIFIER ${source} object)
  add_custom_command(OUTPUT ${object}.o
    COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${JUDDER_CLANG} -c ${source} -o ${object}.o -std=c11 -O1 -gline-tables-only -fPIC -w
            -fsanitize=fuzzer-no-link,${JUDDER_SANITIZE} -fno-sanitize-recover=all
            "-D$<JOIN:$<TARGET_PROPERTY:judder_formats,COMPILE_DEFINITIONS>,;-D>"
            "-I$<JOIN:$<TARGET_PROPERTY:judder_formats,INCLUDE_DIRECTORIES>,;-I>"
    DEPENDS judder_formats judder_base COMMENT "Building ${source} for the fuzzer" COMMAND_EXPAND_LISTS VERBATIM)
  target_sources(fuzz-import PRIVATE ${object}.o)
endforeach()
target_link_libraries(fuzz-import PRIVATE judder_formats ${libfuzzer} stdc++)
judder_sanitize(fuzz-import)
add_test(NAME fuzz.import COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:fuzz-import>)
