add_library(placelens_service STATIC)
placelens_sources(placelens_service service)
target_link_libraries(placelens_service PUBLIC placelens_runtime
    PRIVATE placelens_providers re2::re2 "${XXHASH_LIBRARY}")
set_source_files_properties(service/remote/program_files.cpp PROPERTIES
    COMPILE_DEFINITIONS PLACELENS_ONNXRUNTIME_LIBRARY="${ONNXRUNTIME_LIBRARY}")
add_dependencies(placelens_service placelens_resources)

add_executable(placelens)
placelens_sources(placelens cli)
target_link_libraries(placelens PRIVATE placelens_service CLI11::CLI11)

add_subdirectory(gui)
