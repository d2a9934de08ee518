add_executable(bench_replay ../unwind/capture.c identities.c kernel.c meter.c perfgauge.c
               programs.c replay.c traffic.c)
target_link_libraries(bench_replay PRIVATE agent)
target_compile_definitions(bench_replay PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Beside the product, to find its presets. It exports its clock, which libevent is to go by too.
set_target_properties(bench_replay PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench ENABLE_EXPORTS ON)
foreach(name perf_open ring_map ioctl read close kill cpus_online hierarchies_load ppoll __ppoll_chk
        clock_sleep socket_wait inquirer_create inquirer_ask)
    target_link_options(bench_replay PRIVATE LINKER:--wrap=${name})
endforeach()
