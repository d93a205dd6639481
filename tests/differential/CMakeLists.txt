foreach(target_and_count IN ITEMS "cpu;300" "opencl;25")
    list(GET target_and_count 0 target)
    list(GET target_and_count 1 count)
    add_test(NAME "Differential.${target}"
        COMMAND "${PYTHON}" -B "${CMAKE_CURRENT_SOURCE_DIR}/differential_test.py" "$<TARGET_FILE:placelens>"
            --target ${target} --count ${count})
    set_tests_properties("Differential.${target}" PROPERTIES ENVIRONMENT "PYTHONPATH=${PLACELENS_ONNXRUNTIME}")
endforeach()
