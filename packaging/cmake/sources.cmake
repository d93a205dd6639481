# placelens_sources(TARGET DIRECTORY... [EXCLUDE REGEX])
# Adds the sources under each DIRECTORY to TARGET, and enables the project's compiler warnings.
function(placelens_sources target)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXCLUDE" "")
    foreach(directory IN LISTS arg_UNPARSED_ARGUMENTS)
        file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}"
            "${directory}/*.cpp" "${directory}/*.h")
        if(arg_EXCLUDE)
            list(FILTER sources EXCLUDE REGEX "${arg_EXCLUDE}")
        endif()
        target_sources(${target} PRIVATE ${sources})
        # Highway re-includes a *_simd.cpp file for each instruction set, so it is excluded from unity builds.
        list(FILTER sources INCLUDE REGEX "_simd\\.cpp$")
        set_source_files_properties(${sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
    endforeach()
    target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}")
    target_compile_options(${target} PRIVATE -Wall -Wextra -Wshadow=local -Wno-missing-field-initializers)
endfunction()
