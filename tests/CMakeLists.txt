add_subdirectory(loads)
if(NOT BUILD_TESTING)
    return()
endif()
add_subdirectory(unit)

# Debian's own Python has pytest, whichever one is first on the PATH.
find_program(PERFGAUGE_PYTHON python3 HINTS /usr/bin)
add_test(NAME system COMMAND ${PERFGAUGE_PYTHON} -m pytest tests/system
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
# These tests measure the whole node, so nothing else may run beside them.
set_tests_properties(system PROPERTIES
    LABELS system RUN_SERIAL ON TIMEOUT 3000 ENVIRONMENT PERFGAUGE_BUILD=${PROJECT_BINARY_DIR})
