# shellcheck shell=bash
# Sets $compilers to the C compilers to try: the build's own, GCC, Clang, and any that are named in
# $MORE_COMPILERS. Each appears once.
compilers=()
declare -A compiler_seen
for compiler in "$CC" gcc clang ${MORE_COMPILERS:-}; do
    command -v "$compiler" >/dev/null || continue
    compiler_path=$(realpath "$(command -v "$compiler")")
    [[ -n ${compiler_seen[$compiler_path]:-} ]] || compilers+=("$compiler")
    compiler_seen[$compiler_path]=1
done
