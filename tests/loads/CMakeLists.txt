# Programs with known answers, one per file, for the tests, the demo and the benchmarks.

if(BUILD_TESTING)
    add_custom_target(loads ALL)
else()
    add_custom_target(loads)
endif()

file(GLOB sources CONFIGURE_DEPENDS *.c)
if(BUILD_TESTING)
    enable_language(CXX)
    file(GLOB cxx_sources CONFIGURE_DEPENDS *.cpp)
endif()

foreach(source ${sources} ${cxx_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(load_${name} EXCLUDE_FROM_ALL ${source})
    set_target_properties(load_${name} PROPERTIES OUTPUT_NAME ${name})
    target_compile_definitions(load_${name} PRIVATE _GNU_SOURCE)
    target_compile_options(load_${name} PRIVATE -O2 -Wall -Wextra)
    target_link_libraries(load_${name} PRIVATE Threads::Threads)
    add_dependencies(loads load_${name})
endforeach()
