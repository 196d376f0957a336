# Debian's headless JDK has no default-java link, and CMake's FindJNI asks for AWT, so this looks by itself. Nothing is
# cached, so a JDK that is installed later is found.
set(JUDDER_JDK "" CACHE PATH "The JDK whose headers the agent is built with, if not one that is found")
file(GLOB jdks /usr/lib/jvm/*)
if(JUDDER_JDK)
  set(jdks ${JUDDER_JDK})
else()
  list(PREPEND jdks $ENV{JAVA_HOME})
endif()
foreach(jdk ${jdks})
  if(EXISTS ${jdk}/include/jvmti.h AND NOT is_recent)
    set(headers ${jdk}/include)
    file(STRINGS ${headers}/jvmti.h is_recent REGEX "JVMTI_VERSION_11 " LIMIT_COUNT 1)
  endif()
endforeach()
if(NOT is_recent)
  message(STATUS "No headers of JDK 11 or later (default-jdk-headless): judder will have no --jvm")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_library(judder-jvm MODULE ${sources} ${JUDDER_PROBE_CORE})
set_target_properties(judder-jvm PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${JUDDER_HOOKS_ROOT}/${CMAKE_SYSTEM_PROCESSOR})
target_include_directories(judder-jvm SYSTEM PRIVATE ${headers} ${headers}/linux)
# JVMTI fixes the parameters of its callbacks.
target_compile_options(judder-jvm PRIVATE -O2 -Wno-unused-parameter)
target_link_libraries(judder-jvm PRIVATE judder_old_glibc)
# The JVM keeps calling into it after a recording, and a signal handler cannot wait for lazy binding.
target_link_options(judder-jvm PRIVATE LINKER:-z,nodelete LINKER:-z,now)
