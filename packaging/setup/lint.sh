#!/usr/bin/env bash
# usage: lint.sh BUILD_DIRECTORY [FILE]...    Call it through ./dev lint, which sets up the environment.
set -euo pipefail

build_directory=$1
shift
cd "$(dirname "${BASH_SOURCE[0]}")/../.."

files=("$@")
[[ $# -gt 0 ]] || mapfile -t files < <(git ls-files --cached --others --exclude-standard)

# run_on_matching_files REGEX COMMAND...: runs COMMAND on the files that match REGEX, if there are any.
run_on_matching_files() {
    local pattern=$1
    shift
    printf '%s\n' "${files[@]}" | { grep -E "$pattern" || true; } | xargs --no-run-if-empty --delimiter='\n' "$@"
}

run_on_matching_files '\.(cpp|h)$' clang-format --dry-run --Werror
run_on_matching_files '(^dev|^\.ci/run|\.sh)$' shellcheck --external-sources
run_on_matching_files '\.py$' ruff check --quiet
run_on_matching_files '\.py$' ruff format --check --quiet
run_on_matching_files '\.py$' mypy --no-error-summary

# Updates the compilation database, and generates the moc files that the GUI tests include.
cmake --build "$build_directory" --target gui_tests_autogen >/dev/null

# clang-tidy spends most of its time in headers, so it runs on the unity build's source files.
mapfile -t unity_sources < <(grep -oP '"file": "\K.*/Unity/[^"]*' "$build_directory/compile_commands.json")
find_unity_source() {
    grep -lF "\"$1\"" "${unity_sources[@]}" /dev/null || echo "$1"
}
mapfile -t files < <(run_on_matching_files '\.cpp$' printf '%s\n' |
    while read -r source; do find_unity_source "$source"; done | sort -u)

omp_header=$(g++ -print-file-name=include/omp.h) # The environment's clang has no omp.h.
run_on_matching_files . --max-args=1 --max-procs="$(nproc)" clang-tidy -p "$build_directory" --quiet \
    --extra-arg="-isystem$PLACELENS_ENV/include" --extra-arg="-idirafter$(dirname "$omp_header")" \
    --extra-arg=-Wno-unknown-warning-option 2>&1 |
    { grep -Ev '^[0-9]+ warnings? generated\.$' || true; }
