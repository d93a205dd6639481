# shellcheck shell=bash
# `placelens complete` prints the candidates. If there are none, bash completes file names.
_placelens() {
    local words current_word
    # COMP_WORDS is split at colons, as in sample:cnn, and bash replaces only the text after the last colon.
    read -ra words <<<"${COMP_LINE:0:COMP_POINT}"
    [[ ${COMP_LINE:COMP_POINT-1:1} != ' ' ]] || words+=('')
    current_word=${words[-1]}
    mapfile -t COMPREPLY < <("$1" complete "${words[@]:1}" 2>/dev/null)
    COMPREPLY=("${COMPREPLY[@]#"${current_word%"$2"}"}")
}
complete -o default -F _placelens placelens
