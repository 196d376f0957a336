set(sources ${CMAKE_CURRENT_SOURCE_DIR}/fixtures)
set(builds ${CMAKE_CURRENT_BINARY_DIR}/fixtures)

add_library(native_test_support STATIC support.c)
target_compile_definitions(native_test_support PUBLIC FIXTURE_SOURCES="${sources}" FIXTURE_BUILDS="${builds}")
target_link_libraries(native_test_support PUBLIC judder_native PkgConfig::cmocka)
judder_sanitize(native_test_support)

function(native_tests)
  foreach(name ${ARGN})
    add_executable(test_native_${name} test_${name}.c)
    target_link_libraries(test_native_${name} PRIVATE native_test_support)
    judder_sanitize(test_native_${name})
    add_test(NAME native.${name} COMMAND test_native_${name})
  endforeach()
endfunction()

native_tests(names jit)

# The other tests trace x86-64 fixtures.
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  return()
endif()
target_sources(native_test_support PRIVATE target.c)
native_tests(address_space finder garbage in_kernel symbolizer tail_calls unwind)

find_program(FIXTURE_gcc gcc REQUIRED)
find_program(FIXTURE_clang clang REQUIRED)
find_program(FIXTURE_LLD ld.lld)
file(MAKE_DIRECTORY ${builds})

# Fixtures take none of the project's flags, and the same two compilers whichever builds the project.
function(fixture name source compiler)
  add_custom_command(OUTPUT ${builds}/${name}
    COMMAND ${FIXTURE_${compiler}} -D_GNU_SOURCE -U_FORTIFY_SOURCE -g -fomit-frame-pointer -pthread
            -Wl,--build-id,-z,lazy ${ARGN} ${sources}/${source} -o ${name}
    DEPENDS ${sources}/${source} ${sources}/planted.h WORKING_DIRECTORY ${builds} VERBATIM)
  set(fixtures ${fixtures} ${builds}/${name} PARENT_SCOPE)
endfunction()

function(edited_fixture name original)
  add_custom_command(OUTPUT ${builds}/${name} COMMAND ${CMAKE_OBJCOPY} ${ARGN} ${original} ${name}
    DEPENDS ${builds}/${original} WORKING_DIRECTORY ${builds} VERBATIM)
  set(fixtures ${fixtures} ${builds}/${name} PARENT_SCOPE)
endfunction()

foreach(compiler gcc clang)
  # Unoptimised code keeps rbp, as it does by default: that is the hard case for a blocked thread.
  fixture(chains-${compiler}-O0 chains.c ${compiler} -O0 -fno-omit-frame-pointer)
  fixture(chains-${compiler}-O2 chains.c ${compiler} -O2)
  fixture(chains-${compiler}-hardened chains.c ${compiler} -O2 -fno-omit-frame-pointer -fcf-protection
          -fstack-clash-protection -fstack-protector-strong -Wl,-z,ibtplt)
  fixture(names-${compiler}-O0 names.cpp ${compiler} -O0 -fno-exceptions)
  fixture(names-${compiler}-O2 names.cpp ${compiler} -O2 -fno-exceptions)
  fixture(calls-${compiler}-O0 calls.c ${compiler} -O0 -fno-omit-frame-pointer)
  fixture(calls-${compiler}-O2 calls.c ${compiler} -O2)
endforeach()
fixture(calls-gcc-O1 calls.c gcc -O1 -no-pie)
fixture(calls-clang-O3 calls.c clang -O3 -fno-omit-frame-pointer)
fixture(calls-gcc-hardened calls.c gcc -O3 -fno-omit-frame-pointer -fcf-protection -fstack-clash-protection
        -fstack-protector-strong -Wl,-z,ibtplt)
fixture(calls-no-plt calls.c gcc -O2 -fno-plt)
fixture(calls-static calls.c gcc -O2 -static)
fixture(chains-debug-frame chains.c gcc -O2 -fno-asynchronous-unwind-tables -gdwarf-4 -gz)
fixture(chains-static chains.c gcc -O2 -static -DSTATIC)
fixture(chains-no-pie chains.c gcc -O2 -fno-pie -no-pie)
fixture(chains-lto chains.c gcc -O2 -flto -flto-partition=none)
fixture(chains-split-dwarf chains.c gcc -O2 -gsplit-dwarf)
if(FIXTURE_LLD)
  fixture(chains-lld chains.c clang -O2 -fuse-ld=lld)
endif()
fixture(plugin-one plugin.c gcc -O2 -shared -fPIC -DINNER=inner_one)
fixture(plugin-two plugin.c gcc -O2 -shared -fPIC -DINNER=inner_two)

edited_fixture(chains-stripped chains-gcc-O2 --strip-all)
edited_fixture(chains-linked.debug chains-gcc-O2 --only-keep-debug --compress-debug-sections=zlib)
edited_fixture(chains-linked chains-gcc-O2 --strip-all --add-gnu-debuglink=chains-linked.debug)
add_custom_command(OUTPUT ${builds}/chains-linked APPEND DEPENDS ${builds}/chains-linked.debug)
edited_fixture(chains-linked-no-id chains-linked --remove-section=.note.gnu.build-id)
edited_fixture(chains-symbols chains-gcc-O2 --only-keep-debug --remove-section=.debug_*)
add_custom_command(OUTPUT ${builds}/chains-symbols APPEND COMMAND xz --force --keep chains-symbols)
edited_fixture(chains-debugdata chains-stripped --add-section .gnu_debugdata=chains-symbols.xz)
add_custom_command(OUTPUT ${builds}/chains-debugdata APPEND DEPENDS ${builds}/chains-symbols)
execute_process(COMMAND ${CMAKE_OBJCOPY} --help OUTPUT_VARIABLE objcopy_help)
if(objcopy_help MATCHES zstd)
  edited_fixture(chains-zstd chains-gcc-O2 --compress-debug-sections=zstd)
endif()

# clang and lld build for Windows too, as long as that takes no library.
function(windows_fixture name)
  add_custom_command(OUTPUT ${builds}/${name}
    COMMAND ${FIXTURE_clang} --target=x86_64-w64-windows-gnu -fuse-ld=lld -shared -nostdlib -Wl,--entry=leaf -O2 ${ARGN}
            ${sources}/windows_frames.s ${sources}/windows_code.c -o ${name}
    DEPENDS ${sources}/windows_frames.s ${sources}/windows_code.c WORKING_DIRECTORY ${builds} VERBATIM)
  set(fixtures ${fixtures} ${builds}/${name} PARENT_SCOPE)
endfunction()

if(FIXTURE_LLD)
  windows_fixture(windows-full.dll -g)
  windows_fixture(windows-stripped.dll -s)
  fixture(ntdll.so dispatcher.c gcc -O2 -shared -fPIC)
  native_tests(windows)
endif()

add_custom_target(native_fixtures DEPENDS ${fixtures})
add_dependencies(native_test_support native_fixtures)
