# perfgauge_component(NAME [USES folders...] [LIBS libraries...] [EXCLUDE files...])
#
# Makes the C files of the current folder one static library. With the tests on, a twin called
# NAME_checked is compiled under ASan and UBSan for the unit tests, so one tree holds both.
function(perfgauge_component name)
    cmake_parse_arguments(arg "" "" "USES;LIBS;EXCLUDE" ${ARGN})
    file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
    list(REMOVE_ITEM sources "" ${arg_EXCLUDE})

    add_library(${name} STATIC ${sources})
    target_compile_options(${name} PRIVATE "${PERFGAUGE_FORTIFY}")
    target_link_libraries(${name} PUBLIC perfgauge_flags ${arg_USES} ${arg_LIBS})

    if(BUILD_TESTING)
        list(TRANSFORM arg_USES APPEND _checked)
        add_library(${name}_checked STATIC EXCLUDE_FROM_ALL ${sources})
        target_compile_options(${name}_checked PUBLIC ${PERFGAUGE_SANITIZERS} -Og)
        # Line numbers are all that a sanitiser's report needs, and take a quarter less to compile.
        target_compile_options(${name}_checked PUBLIC $<$<NOT:$<CONFIG:Debug>>:-g1>)
        target_link_options(${name}_checked PUBLIC ${PERFGAUGE_SANITIZERS})
        target_link_libraries(${name}_checked PUBLIC perfgauge_flags ${arg_USES} ${arg_LIBS})
    endif()
endfunction()
