# What users' programs build against. The library is static, so that a program that is linked with
# it also runs on a node that has no perfgauge.

add_library(api STATIC library.c)
target_link_libraries(api PRIVATE perfgauge_flags)
set_target_properties(api PROPERTIES OUTPUT_NAME perfgauge)
configure_file(perfgauge.pc.in perfgauge.pc @ONLY)

install(TARGETS api ARCHIVE DESTINATION lib)
install(FILES perfgauge.h DESTINATION include)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/perfgauge.pc DESTINATION lib/pkgconfig)
