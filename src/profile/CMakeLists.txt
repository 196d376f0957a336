# The library has a copy of the probe, so that it can wake whichever copy serves the process. The command has none.
target_sources(judder-kit PRIVATE
  consumer.c control.c copies.c feed.c hub.c memory_file.c numbers.c own_probe.c own_sampler.c
  profile.c reading.c settings.c stacks.c statistics.c supply.c tap.c ${JUDDER_PROBE_CORE})
target_link_libraries(judder-kit PRIVATE pthread ${CMAKE_DL_LIBS})
