# shellcheck shell=bash
# What the checks share. They run in the checkout's root, with BUILD_DIR and JOBS set.
set -euo pipefail

# pick PATH_REGEX FIRST_LINE_REGEX FILE...
# Sets $files to those whose path or first line matches, and ends the check if there are none.
pick() {
    local path=$1 first_line=$2 file line
    shift 2
    files=()
    for file in "$@"; do
        line=
        [[ -z $first_line || ${file##*/} == *.* ]] || read -r line <"$file" || true
        if [[ $file =~ $path || (-n $line && $line =~ $first_line) ]]; then
            files+=("$file")
        fi
    done
    ((${#files[@]} > 0)) || exit 0
}

# Ends the check, with a note, unless a tool that users need not have is there.
optional() {
    if ! command -v "$1" >/dev/null; then
        echo "      skipped: $1 is not installed"
        exit 0
    fi
}
