# Some find_package calls set this variable. Unless it is set first, reconfiguring changes every compile command.
set(THREADS_PREFER_PTHREAD_FLAG ON)

find_path(BOOST_INCLUDE_DIRECTORY boost/graph/adjacency_list.hpp REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
find_package(dnnl CONFIG REQUIRED)
find_package(Eigen3 5 CONFIG REQUIRED)
find_package(fmt CONFIG REQUIRED)
find_package(highs CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(OpenCL REQUIRED)
find_package(OpenMP REQUIRED)
find_package(re2 CONFIG REQUIRED)
find_package(spdlog 1.17 CONFIG REQUIRED)
find_package(Qt6 6.8 CONFIG REQUIRED COMPONENTS Concurrent PrintSupport Svg Test Widgets)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)
find_program(PYTHON python3 REQUIRED)

add_library(placelens_onnx INTERFACE)
target_link_libraries(placelens_onnx INTERFACE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf)

# ONNX Runtime is loaded at run time, through headers that are older than the library, so that older libraries work too.
set(PLACELENS_ONNXRUNTIME "" CACHE PATH "The directory that ONNX Runtime's Python wheel is installed in")
file(GLOB ONNXRUNTIME_WHEEL_LIBRARY "${PLACELENS_ONNXRUNTIME}/onnxruntime/capi/libonnxruntime.so.*")
if(NOT ONNXRUNTIME_WHEEL_LIBRARY)
    message(FATAL_ERROR "PLACELENS_ONNXRUNTIME ('${PLACELENS_ONNXRUNTIME}') does not contain ONNX Runtime. "
        "./dev build installs it.")
endif()
cmake_path(GET ONNXRUNTIME_WHEEL_LIBRARY FILENAME ONNXRUNTIME_LIBRARY)

find_path(ONNXRUNTIME_INCLUDE_DIRECTORY onnxruntime_cxx_api.h PATH_SUFFIXES onnxruntime onnxruntime/core/session REQUIRED)
add_library(placelens_ort_api INTERFACE)
target_include_directories(placelens_ort_api SYSTEM INTERFACE "${ONNXRUNTIME_INCLUDE_DIRECTORY}")
target_compile_definitions(placelens_ort_api INTERFACE
    ORT_API_MANUAL_INIT PLACELENS_ONNXRUNTIME_LIBRARY="${ONNXRUNTIME_LIBRARY}")
target_link_libraries(placelens_ort_api INTERFACE ${CMAKE_DL_LIBS})
target_link_options(placelens_ort_api INTERFACE "LINKER:-rpath,${PLACELENS_ONNXRUNTIME}/onnxruntime/capi")

set(PLACELENS_QCUSTOMPLOT "" CACHE PATH "The directory that contains qcustomplot.cpp and qcustomplot.h")
add_library(qcustomplot STATIC EXCLUDE_FROM_ALL
    "${PLACELENS_QCUSTOMPLOT}/qcustomplot.cpp" "${PLACELENS_QCUSTOMPLOT}/qcustomplot.h")
set_target_properties(qcustomplot PROPERTIES AUTOMOC ON CXX_STANDARD 17)
target_include_directories(qcustomplot SYSTEM PUBLIC "${PLACELENS_QCUSTOMPLOT}")
target_compile_options(qcustomplot PRIVATE -w -O1)
target_link_libraries(qcustomplot PUBLIC Qt6::Widgets Qt6::PrintSupport)
