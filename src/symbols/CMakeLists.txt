judder_layer(symbols
  SOURCES
    # Modules and address spaces
    address_space.c elf_file.c mapped_file.c module.c module_set.c process_root.c spans.c
    # Separate debug files
    certainty.c debug_file.c debuginfod.c
    # Unwinding
    cfi_screen.c cfi_table.c frame_tables.c function_bounds.c unwind_expression.c unwind_recovery.c unwind_rules.c
    unwind_step.c unwinder.c x86_code.c x86_flow.c
    # Tail calls, and stacks without registers
    call_graph.c call_prospect.c dynamic_links.c function_pieces.c live_chain.c stack_window.c tail_call.c
    x86_decode.c
    # Names
    debug_info.c die_name.c die_walk.c function_finder.c module_reader.c name_query.c perf_map.c plt.c
    symbol_name.c symbol_table.c symbolizer.c system_code.c
  USES base
  PACKAGES libdw libelf libxxhash zlib)
find_package(Threads REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
target_link_libraries(judder_symbols PUBLIC ${IBERTY_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})
