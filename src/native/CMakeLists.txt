judder_layer(native USES base os PACKAGES libdw libelf liblzma libxxhash zlib)
find_package(Threads REQUIRED)
find_library(IBERTY_LIBRARY iberty REQUIRED)
target_link_libraries(judder_native PUBLIC ${IBERTY_LIBRARY} Threads::Threads ${CMAKE_DL_LIBS})

# Debian keeps this header in a folder of its own, and Red Hat does not.
find_path(DEMANGLE_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)
target_include_directories(judder_native SYSTEM PRIVATE ${DEMANGLE_INCLUDE_DIR})

# Debian ships no pkg-config file for Zydis.
find_path(ZYDIS_INCLUDE_DIR Zydis/Zydis.h REQUIRED)
find_library(ZYDIS_LIBRARY Zydis REQUIRED)
target_include_directories(judder_native SYSTEM PRIVATE ${ZYDIS_INCLUDE_DIR})
target_link_libraries(judder_native PUBLIC ${ZYDIS_LIBRARY})
