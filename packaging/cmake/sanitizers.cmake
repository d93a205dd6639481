# The `sanitize` and `fuzz` presets. Without optimisation, they compile quickly enough for CI.

set(environment "$ENV{PLACELENS_ENV}")
add_compile_options(-O0 -gline-tables-only -fsanitize=address,undefined -fno-sanitize-recover=all
    -Wno-unknown-warning-option)
add_link_options(-fsanitize=address,undefined "LINKER:-rpath,${environment}/lib")

# Abseil, and so protobuf, was built by GCC, which mangles some template names as Clang 17 did.
add_compile_options(-fclang-abi-compat=17)

# Clang cannot call GCC's OpenMP runtime, which oneDNN needs. So PlaceLens's OpenMP loops are single-threaded here.
execute_process(COMMAND "${environment}/bin/g++" -print-file-name=include OUTPUT_VARIABLE gcc_headers
    OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
set(OpenMP_CXX_FLAGS "-fopenmp=libgomp -idirafter${gcc_headers}" CACHE STRING "")
set(OpenMP_CXX_LIB_NAMES gomp CACHE STRING "")
set(OpenMP_gomp_LIBRARY "${environment}/lib/libgomp.so" CACHE FILEPATH "")
