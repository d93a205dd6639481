find_package(GTest CONFIG REQUIRED)

add_library(placelens_test_support STATIC)
placelens_sources(placelens_test_support support)
target_link_libraries(placelens_test_support PUBLIC placelens_providers GTest::gtest GTest::gmock PRIVATE placelens_onnx)
add_dependencies(placelens_test_support placelens_resources)
find_program(PLACELENS_PYTHON python3 REQUIRED)
set_source_files_properties(support/stored_formats.cpp PROPERTIES COMPILE_DEFINITIONS
    "PLACELENS_FORMAT_TESTS=\"${CMAKE_CURRENT_SOURCE_DIR}/formats\";PLACELENS_PYTHON=\"${PLACELENS_PYTHON}\"")

# placelens_test(NAME FOLDER... [LINK LIBRARY...]): one GoogleTest program for all the tests below the folders.
function(placelens_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINK")
    add_executable(${name})
    placelens_sources(${name} ${arg_UNPARSED_ARGUMENTS})
    target_compile_options(${name} PRIVATE -O0) # Tests spend their time in the libraries, and compile twice as fast.
    target_link_libraries(${name} PRIVATE placelens_test_support GTest::gtest_main ${arg_LINK})
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endfunction()

include(GoogleTest)
placelens_test(core_tests core LINK placelens_onnx)
placelens_test(backend_tests backends)
placelens_test(app_tests app/cli app/service LINK placelens_service placelens_onnx placelens_ort_api)
add_dependencies(app_tests placelens)
placelens_test(provider_tests providers LINK placelens_service) # Defines its own main().

add_subdirectory(app/gui)
add_subdirectory(conformance)
add_subdirectory(differential)
add_subdirectory(docs)
add_subdirectory(fuzz)
add_subdirectory(opencl_faults)
add_subdirectory(provider_faults)
add_subdirectory(sshd_account)
add_subdirectory(bench)
