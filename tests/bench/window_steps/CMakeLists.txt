add_executable(time_window_steps) # Called by product.py, so it has no bench_ prefix.
placelens_sources(time_window_steps .)
target_link_libraries(time_window_steps PRIVATE placelens_window_driver)
add_dependencies(benchmarks time_window_steps)
