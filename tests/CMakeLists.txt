add_subdirectory(loads)
if(NOT BUILD_TESTING)
    return()
endif()
add_subdirectory(unit)

# Debian's own Python has pytest, whichever one is first on the PATH.
find_program(PERFGAUGE_PYTHON python3 HINTS /usr/bin)
function(pytest_test name label)
    add_test(NAME ${name} COMMAND ${PERFGAUGE_PYTHON} -B -m pytest ${ARGN}
        WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
    set_tests_properties(${name} PROPERTIES
        LABELS ${label} TIMEOUT 3000 ENVIRONMENT PERFGAUGE_BUILD=${PROJECT_BINARY_DIR})
endfunction()

# A guest keeps its own time, so these can run beside other work.
pytest_test(guest guest tests/system/test_guest.py)
pytest_test(guest_counting guest tests/system/test_guest_counting.py)
pytest_test(guest_jobs guest tests/system/test_guest_jobs.py)

# The rest measure the whole node, so nothing else may.
pytest_test(system system tests/system --ignore-glob=*/test_guest*.py)
set_tests_properties(system PROPERTIES RUN_SERIAL ON)
