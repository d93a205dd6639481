add_library(placelens_core STATIC)
placelens_sources(placelens_core base cost fusion model placement profile report transform)
target_include_directories(placelens_core SYSTEM PRIVATE "${BOOST_INCLUDE_DIRECTORY}")
target_link_libraries(placelens_core
    PUBLIC fmt::fmt nlohmann_json::nlohmann_json
    PRIVATE placelens_onnx Eigen3::Eigen highs::highs re2::re2 spdlog::spdlog utf8_range::utf8_validity
        "${XXHASH_LIBRARY}")
target_compile_definitions(placelens_core PUBLIC PLACELENS_VERSION="${PROJECT_VERSION}")
