#!/usr/bin/env bash
# usage: sanitized.sh test|fuzz BUILD_DIRECTORY [ARGS]    Call it through ./dev sanitize or ./dev fuzz.
set -euo pipefail

task=$1 build_directory=$2
shift 2

symbolizer_options=allow_addr2line=1:external_symbolizer_path=$(g++ -print-prog-name=addr2line)
# The libraries are not instrumented, so container overflow checks would give false positives.
export ASAN_OPTIONS=$symbolizer_options:detect_container_overflow=0:${ASAN_OPTIONS:-}
export LSAN_OPTIONS="suppressions='${BASH_SOURCE[0]%/*}/leaks.txt':print_suppressions=0"
export UBSAN_OPTIONS=$symbolizer_options:print_stacktrace=1:${UBSAN_OPTIONS:-}

if [[ $task == test ]]; then
    # A sanitized program is slow to start, so the tests run in one shard per core, not one process each.
    GTEST_TOTAL_SHARDS=$(nproc)
    export GTEST_TOTAL_SHARDS
    for program in core_tests backend_tests; do
        seq 0 $((GTEST_TOTAL_SHARDS - 1)) |
            xargs --max-procs=0 -I % env GTEST_SHARD_INDEX=% "$build_directory/bin/$program" --gtest_brief=1 "$@"
    done
elif [[ $# -eq 0 ]]; then
    "$build_directory/bin/fuzz_readers"
else
    corpus=$build_directory/fuzz/$1
    mkdir -p "$corpus"
    if [[ $1 == model || $1 == place ]]; then
        for model in "$PLACELENS_ENV"/lib/python3.*/site-packages/onnx/backend/test/data/node/*/model.onnx; do
            name=${model%/*}
            [[ $name == *_expanded* ]] || cp "$model" "$corpus/${name##*/}"
        done
    fi
    "$build_directory/bin/fuzz_readers" "--harness=$1" "--seeds=$corpus" -artifact_prefix="$corpus-" \
        -max_total_time=600 -max_len=20000 -len_control=0 -keep_seed=1 -timeout=20 -rss_limit_mb=3000 \
        -print_funcs=0 -print_final_stats=1 "${@:2}" "$corpus"
fi
