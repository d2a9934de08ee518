# With PERFGAUGE_LIBFUZZER, a program for each target. Otherwise one that runs them all briefly.

add_library(fuzz_support OBJECT EXCLUDE_FROM_ALL driver.c libfuzzer.c support.c
    ../unit/support.c ../unit/profiler/fake_jvm.c ../unit/profiler/planted_code.c)
target_include_directories(fuzz_support PUBLIC ${check_INCLUDE_DIRS})
target_compile_options(fuzz_support PRIVATE -Wno-conversion -Wno-format-extra-args)
target_link_libraries(fuzz_support PUBLIC cli_checked)
target_compile_definitions(fuzz_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_options(fuzz_support PUBLIC LINKER:--wrap=open64,--wrap=sem_clockwait)
target_compile_options(fuzz_support PUBLIC $<$<C_COMPILER_ID:GNU>:-Wno-missing-field-initializers>)

file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
if(PERFGAUGE_LIBFUZZER)
    # The harness's own branches and comparisons would only distract the fuzzer.
    set_property(SOURCE driver.c support.c PROPERTY COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
    foreach(target ${targets})
        get_filename_component(name ${target} NAME_WE)
        add_executable(fuzz_${name} ${target})
        target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
        target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    endforeach()
else()
    add_executable(fuzz_quick quick.c ${targets})
    target_link_libraries(fuzz_quick PRIVATE fuzz_support)
    target_compile_options(fuzz_support PRIVATE -O0)
    target_compile_options(fuzz_quick PRIVATE -O0)
    add_test(NAME fuzz_quick COMMAND fuzz_quick)
    set_tests_properties(fuzz_quick PROPERTIES LABELS unit)
endif()
