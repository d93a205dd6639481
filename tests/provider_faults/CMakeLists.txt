add_library(provider_faults MODULE)
placelens_sources(provider_faults .)

add_dependencies(app_tests provider_faults)
target_compile_definitions(app_tests PRIVATE PROVIDER_FAULTS_LIBRARY="$<TARGET_FILE:provider_faults>"
    ONNXRUNTIME_WHEEL_DIRECTORY="${PLACELENS_ONNXRUNTIME}")
