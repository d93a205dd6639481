# ONNX's backend node tests, installed by the onnx Python package.
file(GLOB candidates "${CMAKE_PREFIX_PATH}/lib/python3.*/site-packages/onnx/backend/test/data/node")
find_path(ONNX_NODE_TESTS test_abs/model.onnx PATHS ${candidates} REQUIRED)

placelens_test(conformance_tests . LINK placelens_onnx)
target_compile_definitions(conformance_tests PRIVATE
    ONNX_NODE_TESTS="${ONNX_NODE_TESTS}" EXPECTED_REJECTIONS="${CMAKE_CURRENT_SOURCE_DIR}/expected_rejections.txt")
