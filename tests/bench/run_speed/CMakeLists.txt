add_executable(bench_run_speed)
placelens_sources(bench_run_speed .)
target_link_libraries(bench_run_speed PRIVATE placelens_backends onnxruntime::onnxruntime OpenMP::OpenMP_CXX)
add_dependencies(benchmarks bench_run_speed)
