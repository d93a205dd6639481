placelens_test(layout_tests layout LINK placelens_layout)

# The window driver, shared by the GUI tests, the GUI benchmarks and the screenshot tool.
add_library(placelens_window_driver STATIC)
placelens_sources(placelens_window_driver driver)
target_compile_options(placelens_window_driver PRIVATE -O0)
target_link_libraries(placelens_window_driver PUBLIC placelens_window placelens_test_support Qt6::Test)
add_dependencies(placelens_window_driver placelens)

add_executable(gui_tests)
placelens_sources(gui_tests window)
set_target_properties(gui_tests PROPERTIES AUTOMOC ON)
target_compile_options(gui_tests PRIVATE -O0)
target_link_libraries(gui_tests PRIVATE placelens_window_driver Qt6::Svg)
add_dependencies(gui_tests placelens-gui)
add_test(NAME gui_tests COMMAND gui_tests)

add_executable(take_screenshot EXCLUDE_FROM_ALL)
placelens_sources(take_screenshot screenshot)
target_link_libraries(take_screenshot PRIVATE placelens_window_driver)
add_custom_target(screenshot COMMAND take_screenshot "${PROJECT_SOURCE_DIR}/docs/screenshot.png" VERBATIM)
