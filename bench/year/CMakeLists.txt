add_executable(bench_year node.c program.c year.c)
target_link_libraries(bench_year PRIVATE history)
