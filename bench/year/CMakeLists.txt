add_executable(bench_year node.c year.c)
target_link_libraries(bench_year PRIVATE history)
