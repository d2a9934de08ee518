# These two hold the unwinder against libdwfl, which the product itself does not link.
find_library(dw_LIBRARY dw)
find_library(elf_LIBRARY elf)
find_path(dw_INCLUDE_DIR elfutils/libdwfl.h)
if(NOT dw_LIBRARY OR NOT elf_LIBRARY OR NOT dw_INCLUDE_DIR)
    message(WARNING "libdw is missing, so bench/unwind is left out: run scripts/deps to get it")
    return()
endif()

add_library(unwind_rig STATIC capture.c peer.c)
target_link_libraries(unwind_rig PUBLIC profiler ${dw_LIBRARY} ${elf_LIBRARY})

add_executable(unwind_compare compare.c)
target_link_libraries(unwind_compare PRIVATE unwind_rig)

add_executable(bench_unwind replay.c)
target_link_libraries(bench_unwind PRIVATE unwind_rig)
