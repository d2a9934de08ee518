add_subdirectory(loads)
if(NOT BUILD_TESTING)
    return()
endif()
add_subdirectory(unit)
add_subdirectory(fuzz)

# Debian's own Python has pytest, whichever one is first on the PATH.
find_program(PERFGAUGE_PYTHON python3 HINTS /usr/bin)
function(pytest_test name label)
    add_test(NAME ${name} COMMAND ${PERFGAUGE_PYTHON} -B -m pytest ${ARGN}
        WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES
        LABELS ${label} TIMEOUT 3000 ENVIRONMENT PERFGAUGE_BUILD=${PROJECT_BINARY_DIR})
endfunction()

# A guest keeps its own time, so these can run beside other work. The costs put long tests first.
file(GLOB guest_files CONFIGURE_DEPENDS system/test_guest*.py)
foreach(file ${guest_files})
    string(REGEX REPLACE ".*/test_(.*)\\.py" "\\1" name ${file})
    pytest_test(${name} guest ${file})
    set_tests_properties(${name} PROPERTIES COST 100)
endforeach()

set(system_files tests/system --ignore-glob=*/test_guest*.py)
foreach(part 1 2)
    pytest_test(system_busy_${part} system ${system_files} --phase=busy --part=${part}/2)
    set_tests_properties(system_busy_${part} PROPERTIES COST 200)
endforeach()

# The rest measure the whole node, so nothing else may.
pytest_test(system_quiet system ${system_files} --phase=quiet)
set_tests_properties(system_quiet PROPERTIES RUN_SERIAL ON)
