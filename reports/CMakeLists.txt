perfgauge_component(reports USES base host model LIBS lib::z lib::zstd lib::event_core Threads::Threads)

file(GLOB page_sources CONFIGURE_DEPENDS page/*)
add_custom_command(OUTPUT page_template.c DEPENDS ${page_sources}
    COMMAND ${CMAKE_COMMAND} -DOUTPUT=page_template.c -P ${CMAKE_CURRENT_SOURCE_DIR}/page/embed.cmake
    VERBATIM)
add_library(page_template STATIC page_template.c)
target_link_libraries(page_template PRIVATE perfgauge_flags)
target_link_libraries(reports PUBLIC page_template)
if(BUILD_TESTING)
    target_link_libraries(reports_checked PUBLIC page_template)
endif()
