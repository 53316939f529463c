#!/usr/bin/env bash
# Under Valgrind a program is quiet when it is right, and its bugs are caught.
source tests/support/script.sh

[[ -z $SANITIZE ]] || skip "Valgrind does not work with a sanitizer"
command -v valgrind >/dev/null || skip "valgrind is not installed"
program=$scratch/program
# Some releases of Valgrind cannot read Clang's debugging information.
strip --strip-debug -o "$program" "$BUILD_DIR/tests/runtime/programs/checked_by_tools"

run valgrind --quiet --leak-check=full --show-leak-kinds=definite "$program"
check_equal "$status $out $err" "0 2520 2520 40 "
run valgrind --quiet "$program" freed
check_contains "$err" "Invalid write of size 8"
run valgrind --quiet --leak-check=full --show-leak-kinds=definite "$program" leak
check_contains "$err" "32 bytes in 1 blocks are definitely lost"
