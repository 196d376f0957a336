# Every build replays the inputs in seeds/. With AddressSanitizer, libFuzzer then goes on from them for a moment.
add_library(fuzz_support STATIC fuzz.c)
target_link_libraries(fuzz_support PUBLIC judder_analysis)
judder_sanitize(fuzz_support)

if(JUDDER_SANITIZE MATCHES address)
  find_program(JUDDER_CLANG clang REQUIRED)
  execute_process(COMMAND ${JUDDER_CLANG} -print-file-name=libclang_rt.fuzzer-${CMAKE_SYSTEM_PROCESSOR}.a
    OUTPUT_VARIABLE libfuzzer OUTPUT_STRIP_TRAILING_WHITESPACE)
endif()

# libFuzzer needs clang's coverage, so clang compiles a few of the layer's sources once more. In the build that `run`
# makes, all code has it already.
function(add_coverage fuzzer layer)
  foreach(source ${ARGN})
    cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR}/src/${layer} NORMALIZE)
    string(MAKE_C_IDENTIFIER ${source} object)
    add_custom_command(OUTPUT ${object}.o
      COMMAND ${CMAKE_C_COMPILER_LAUNCHER} ${JUDDER_CLANG} -c ${source} -o ${object}.o -std=c11 -O1 -gline-tables-only
              -fPIC -w -fsanitize=fuzzer-no-link,${JUDDER_SANITIZE} -fno-sanitize-recover=all
              "-D$<JOIN:$<TARGET_PROPERTY:judder_${layer},COMPILE_DEFINITIONS>,;-D>"
              "-I$<JOIN:$<TARGET_PROPERTY:judder_${layer},INCLUDE_DIRECTORIES>,;-I>"
      DEPENDS ${source} judder_${layer} judder_base
      COMMENT "Building ${source} for the fuzzer" COMMAND_EXPAND_LISTS VERBATIM)
    target_sources(${fuzzer} PRIVATE ${object}.o)
  endforeach()
endfunction()

# fuzzer(arena record RUNS 500 COVER record.c) builds fuzz_arena.c against the layer judder_record.
function(fuzzer name layer)
  cmake_parse_arguments(FUZZER "" RUNS COVER ${ARGN})
  add_executable(fuzz-${name} fuzz_${name}.c)
  target_link_libraries(fuzz-${name} PRIVATE judder_${layer} fuzz_support)
  judder_sanitize(fuzz-${name})
  if(NOT libfuzzer)
    target_sources(fuzz-${name} PRIVATE replay.c)
    add_test(NAME fuzz.${name} COMMAND sh -c "\"$0\" seeds/${name}/*" $<TARGET_FILE:fuzz-${name}>
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    return()
  endif()
  target_link_libraries(fuzz-${name} PRIVATE ${libfuzzer} stdc++)
  if(NOT JUDDER_SANITIZE MATCHES fuzzer)
    add_coverage(fuzz-${name} ${layer} ${FUZZER_COVER})
  endif()
  # A seed alone does not fix the inputs: they would also follow how long each took, and the addresses compared.
  add_test(NAME fuzz.${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run ${name} -seed=1 -entropic_scale_per_exec_time=0 -use_cmp=0 -reload=0
            -runs=${FUZZER_RUNS} -verbosity=0 -print_funcs=0)
  set_tests_properties(fuzz.${name} PROPERTIES ENVIRONMENT JUDDER_FUZZERS=${CMAKE_CURRENT_BINARY_DIR})
endfunction()

fuzzer(arena record RUNS 200 COVER sources/probe/decoder.c sources/probe/stream_words.c sources/probe/tracing.c)
target_link_options(fuzz-arena PRIVATE LINKER:--wrap=clock_gettime,--wrap=kill)
fuzzer(capture kit RUNS 400 COVER ../capture/read/definitions.c ../capture/read/series_reader.c
  ../capture/read/code_facts.c ../capture/codec/zone_summary_decoder.c)
target_sources(fuzz-capture PRIVATE ${PROJECT_SOURCE_DIR}/src/api/self_profile/numbers.c)
fuzzer(unwind native RUNS 2000 COVER unwind/unwinder.c unwind/unwind_expression.c)
fuzzer(pe native RUNS 1000 COVER pe/pe_file.c pe/pe_functions.c pe/pe_names.c unwind/windows_rules.c)

if(libfuzzer)
  target_sources(fuzz-capture PRIVATE mutate_capture.c)
  get_target_property(parsers judder_import SOURCES)
  list(FILTER parsers INCLUDE REGEX "\\.c$")
  list(FILTER parsers EXCLUDE REGEX "\\.pb-c\\.c$")
  fuzzer(import import RUNS 1600 COVER ${parsers} ../base/json_lexer.c)
endif()
