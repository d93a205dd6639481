add_library(opencl_faults MODULE)
placelens_sources(opencl_faults .)
target_link_libraries(opencl_faults PRIVATE OpenCL::OpenCL ${CMAKE_DL_LIBS})

add_dependencies(app_tests opencl_faults)
target_compile_definitions(app_tests PRIVATE OPENCL_FAULTS_LIBRARY="$<TARGET_FILE:opencl_faults>"
    OPENCL_VENDORS_DIRECTORY="${CMAKE_PREFIX_PATH}/etc/OpenCL/vendors")
