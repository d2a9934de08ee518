# One program per source folder, made of tests/unit/FOLDER/*.c. Those in FOLDER/simulated make a
# second one, because they link fakes in place of parts of host/.

add_custom_target(unit_tests ALL)
add_library(unit_main OBJECT main.c support.c)
target_link_libraries(unit_main PUBLIC base_checked PkgConfig::check)
target_compile_definitions(unit_main PUBLIC
    SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")
# Check's macros narrow integers and pass spare arguments.
target_compile_options(unit_main PUBLIC -Wno-conversion -Wno-format-extra-args)

function(unit_program name folder pattern)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/${pattern})
    if(sources AND TARGET ${folder}_checked)
        add_executable(${name} ${sources})
        target_link_libraries(${name} PRIVATE unit_main ${folder}_checked)
        target_compile_options(${name} PRIVATE -O0)
        add_dependencies(${name} loads)
        add_dependencies(unit_tests ${name})
        add_test(NAME ${name} COMMAND ${name})
        set_tests_properties(${name} PROPERTIES LABELS unit)
    endif()
endfunction()

file(GLOB entries CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(folder ${entries})
    unit_program(unit_${folder} ${folder} *.c)
    unit_program(unit_${folder}_simulated ${folder} simulated/*.c)
endforeach()
