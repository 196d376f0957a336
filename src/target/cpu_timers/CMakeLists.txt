# A program that profiles itself has the timers without the preloaded wrappers.
judder_layer(cpu_timers EXCEPT ^preload)

file(GLOB preloaded CONFIGURE_DEPENDS *.c preload/*.c)
list(FILTER preloaded EXCLUDE REGEX "/own_process\\.c$")
judder_preloaded(timers ${preloaded} ../preload/seccomp_filter.c ../preload/exports.c
  ../probe/host_socket.c ../probe/shared_file.c)

# Signal handlers run on small stacks, and in threads that have no thread-local storage to hold a canary.
target_compile_options(judder_cpu_timers PRIVATE -O2 -fno-stack-protector -fno-sanitize=all)
# Wrappers leave no frame of their own. A moved signal frame would not match a shadow stack.
target_compile_options(judder-timers PRIVATE -fno-stack-protector -foptimize-sibling-calls -fcf-protection=none)

set_target_properties(judder-timers PROPERTIES JUDDER_IN_EVERY_PROCESS ON)
