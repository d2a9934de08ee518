cmake_minimum_required(VERSION 3.18)
project(perfgauge VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
option(BUILD_TESTING "Build the tests" ON)
option(PERFGAUGE_WERROR "Treat compiler warnings as errors" OFF)
option(PERFGAUGE_LIBFUZZER "Drive tests/fuzz with libFuzzer, which needs clang" OFF)
set(PERFGAUGE_GMOND_MODULE AUTO CACHE STRING
    "Build the gmond module: ON, OFF, or AUTO for where its headers are")

include(cmake/Flags.cmake)
include(cmake/Libraries.cmake)
include(cmake/Component.cmake)

# In the order of the flow of data; docs/architecture.md says what may rest on what.
foreach(folder base host model counters jobs profiler alerts history reports statsd prometheus gmond_module agent cli api conf manual)
    add_subdirectory(${folder})
endforeach()
add_subdirectory(packaging)

if(BUILD_TESTING)
    enable_testing()
    add_subdirectory(bench/cluster_offsets)
    add_subdirectory(bench/replay)
    add_subdirectory(bench/unwind)
    add_subdirectory(bench/year)
endif()
add_subdirectory(tests)
