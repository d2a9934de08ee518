perfgauge_component(cli USES agent EXCLUDE main.c)

add_executable(perfgauge main.c)
target_link_libraries(perfgauge PRIVATE cli)
set_target_properties(perfgauge PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS perfgauge RUNTIME DESTINATION bin)
