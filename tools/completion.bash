# Bash completion for tosa-jit. It reads the command's own help, and otherwise completes file names.
_tosa_jit() {
    local program=$1 word=$2 previous=$3 topic=${COMP_WORDS[1]} words
    [[ $topic == -* ]] && topic=--test_desc=
    if [[ $word == -* ]]; then
        words=$("$program" "$topic" --help 2>/dev/null | sed -nE 's/^  (-., |    )(--[a-z_-]+).*/\2/p')
    elif ((COMP_CWORD == 1)); then
        words=$("$program" --help | sed -n '/^Commands:/,/^$/s/^  \([a-z]*\) .*/\1/p')
    elif [[ $previous == --* ]]; then
        words=$("$program" "$topic" --help 2>/dev/null |
            awk -v flag="$previous" '$1 == flag && gsub(/\|/, " ", $2) { print $2 }')
    fi
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _tosa_jit tosa-jit
