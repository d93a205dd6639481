add_library(placelens_fuzz_harnesses STATIC)
placelens_sources(placelens_fuzz_harnesses harnesses)
target_compile_options(placelens_fuzz_harnesses PRIVATE -O0)
target_link_libraries(placelens_fuzz_harnesses PUBLIC placelens_test_support placelens_service)
target_link_libraries(core_tests PRIVATE placelens_fuzz_harnesses)

# Only the `fuzz` preset can link this.
add_executable(fuzz_readers EXCLUDE_FROM_ALL)
placelens_sources(fuzz_readers program)
target_link_libraries(fuzz_readers PRIVATE placelens_fuzz_harnesses placelens_onnx)
target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
foreach(library core runtime onnxruntime opencl gpu_model ibm_z service)
    target_compile_options(placelens_${library} PRIVATE ${PLACELENS_FUZZ_OPTIONS})
endforeach()
