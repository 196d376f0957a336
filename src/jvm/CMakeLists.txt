# Debian's headless JDK has no default-java link, and CMake's FindJNI asks for AWT, so this looks by itself.
file(GLOB jdks /usr/lib/jvm/*)
find_path(JDK_INCLUDE_DIR jvmti.h HINTS $ENV{JAVA_HOME} /usr/lib/jvm/default-java ${jdks} PATH_SUFFIXES include)
if(NOT EXISTS ${JDK_INCLUDE_DIR}/jvmti.h)
  unset(JDK_INCLUDE_DIR CACHE)
  message(STATUS "No JDK headers (openjdk-17-jdk-headless): judder will have no --jvm")
  return()
endif()

add_library(judder-jvm MODULE
  agent.c allocations.c breakpoints.c code_cache.c cpu.c hotspot.c layout.c locks.c looks.c methods.c outbox.c
  queue.c threads.c walk.c ${JUDDER_PROBE_CORE})
set_target_properties(judder-jvm PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${JUDDER_HOOKS_ROOT}/${CMAKE_SYSTEM_PROCESSOR})
find_path(UTHASH_INCLUDE_DIR uthash.h REQUIRED)
target_include_directories(judder-jvm SYSTEM PRIVATE ${JDK_INCLUDE_DIR} ${JDK_INCLUDE_DIR}/linux ${UTHASH_INCLUDE_DIR})
# JVMTI fixes the parameters of its callbacks.
target_compile_options(judder-jvm PRIVATE -O2 -Wno-unused-parameter)
target_link_libraries(judder-jvm PRIVATE pthread rt ${CMAKE_DL_LIBS})
# The JVM keeps calling into it after a recording, and a signal handler cannot wait for lazy binding.
target_link_options(judder-jvm PRIVATE LINKER:-z,nodelete LINKER:-z,now)
