file(GLOB pages CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/README.md" "${PROJECT_SOURCE_DIR}/docs/*.md")
foreach(page IN LISTS pages)
    cmake_path(GET page STEM name)
    add_test(NAME "Docs.${name}"
        COMMAND "${PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/commands_test.py" "$<TARGET_FILE_DIR:placelens>" "${page}")
endforeach()
add_test(NAME Docs.layers COMMAND "${PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/layers_test.py")
