#!/usr/bin/env bash
# A raw pointer keeps its object alive under each compiler, at each level, with and without LTO.
source tests/support/script.sh
source tests/term/compilers.sh

[[ -z $SANITIZE ]] || skip "a sanitizer's checks keep the pointer in sight"
library=${1:-$BUILD_DIR/lib}
[[ -e $library/librookery.so ]] || skip "there is no shared library"

# try COMPILER FLAG...
try() {
    "$@" -Iinclude tests/term/samples/borrowers.c -L"$library" -Wl,-rpath,"$library" -lrookery \
        -o "$scratch/borrowers"
    run "$scratch/borrowers"
    check_equal "$*: $status $out $err" "$*: 0  "
}

for compiler in "${compilers[@]}"; do
    for level in -O0 -O1 -O2 -O3 -Os; do
        try "$compiler" $level
    done
    try "$compiler" -O2 -fno-omit-frame-pointer -DRK_NO_INLINE
    try "$compiler" -O2 -fno-asynchronous-unwind-tables -fno-unwind-tables
    # Clang's LTO needs a plug-in for the linker, which not every system has.
    "$compiler" -flto -xc - -o "$scratch/empty" <<<'int main(void) {}' 2>/dev/null || continue
    for level in -O1 -O2 -O3 -Os; do
        try "$compiler" $level -flto
    done
done
