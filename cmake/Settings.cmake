# Compiler settings and output folders shared by every target.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  include(GNUInstallDirs)
  # The build tree mirrors an installed one, so the recorder finds its hooks the same way in both.
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
  set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${CMAKE_INSTALL_LIBDIR})
  file(RELATIVE_PATH JUDDER_BIN_TO_LIB ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  add_compile_options(-Wall -Wextra -Wshadow $<$<BOOL:${JUDDER_WERROR}>:-Werror>)
else()
  # The other project's warnings, instrumented calls and unity builds are for its own code.
  set(instrumenting "-finstrument-functions([ ;>]|$)")
  get_directory_property(inherited COMPILE_OPTIONS)
  string(REGEX REPLACE "${instrumenting}" "\\1" inherited "${inherited}")
  string(REGEX REPLACE "${instrumenting}" "\\1" CMAKE_C_FLAGS "${CMAKE_C_FLAGS}")
  set_directory_properties(PROPERTIES COMPILE_OPTIONS "${inherited};-w")
  set(CMAKE_UNITY_BUILD OFF)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

add_compile_definitions(_GNU_SOURCE JUDDER_VERSION="${PROJECT_VERSION}")
include_directories(${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)

# Sanitizes one target; -O1 and -g1 keep that build short. Code that is preloaded into other programs must stay
# without.
function(judder_sanitize target)
  if(JUDDER_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${JUDDER_SANITIZE} -fno-sanitize-recover=all -O1 -g1)
    target_link_options(${target} PUBLIC -fsanitize=${JUDDER_SANITIZE})
  endif()
endfunction()

# One internal layer: judder_layer(import USES analysis PACKAGES zlib) makes judder_import from every C file under the
# current folder, but for those whose paths match EXCEPT.
function(judder_layer name)
  cmake_parse_arguments(LAYER "" EXCEPT "USES;PACKAGES" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
  if(LAYER_EXCEPT)
    list(FILTER sources EXCLUDE REGEX ${LAYER_EXCEPT})
  endif()
  add_library(judder_${name} STATIC ${sources})
  set_target_properties(judder_${name} PROPERTIES ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  judder_sanitize(judder_${name})
  list(TRANSFORM LAYER_USES PREPEND judder_)
  target_link_libraries(judder_${name} PUBLIC ${LAYER_USES})
  if(LAYER_PACKAGES)
    pkg_check_modules(${name}_packages REQUIRED IMPORTED_TARGET GLOBAL ${LAYER_PACKAGES})
    target_link_libraries(judder_${name} PUBLIC PkgConfig::${name}_packages)
  endif()
endfunction()
