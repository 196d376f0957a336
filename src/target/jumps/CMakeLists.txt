# It runs in the middle of any function, libc's too, and before libc has started. So it calls nothing there,
# and leaves the vector registers alone.
file(GLOB sources CONFIGURE_DEPENDS *.c)
judder_preloaded(jumps ${sources})
target_compile_options(judder-jumps PRIVATE -ffreestanding -fno-stack-protector -fno-lto -mgeneral-regs-only
  -fasynchronous-unwind-tables -U_FORTIFY_SOURCE)
set_target_properties(judder-jumps PROPERTIES JUDDER_IN_EVERY_PROCESS ON)
