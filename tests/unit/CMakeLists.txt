# One program per source folder, made of tests/unit/FOLDER/*.c.

add_custom_target(unit_tests ALL)
add_library(unit_main OBJECT main.c support.c)
target_link_libraries(unit_main PUBLIC base_checked PkgConfig::check)
target_compile_definitions(unit_main PUBLIC
    SOURCE_DIR="${PROJECT_SOURCE_DIR}" BUILD_DIR="${PROJECT_BINARY_DIR}")
# Check's macros narrow integers and pass spare arguments.
target_compile_options(unit_main PUBLIC -Wno-conversion -Wno-format-extra-args)

file(GLOB entries CONFIGURE_DEPENDS LIST_DIRECTORIES true RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(folder ${entries})
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c)
    if(sources AND TARGET ${folder}_checked)
        add_executable(unit_${folder} ${sources})
        target_link_libraries(unit_${folder} PRIVATE unit_main ${folder}_checked)
        target_compile_options(unit_${folder} PRIVATE -O0)
        add_dependencies(unit_${folder} loads)
        add_dependencies(unit_tests unit_${folder})
        add_test(NAME unit_${folder} COMMAND unit_${folder})
        set_tests_properties(unit_${folder} PROPERTIES LABELS unit)
    endif()
endforeach()
