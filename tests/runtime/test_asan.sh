#!/usr/bin/env bash
# A program built with AddressSanitizer against the ordinary library is quiet when it is right, and
# its bugs are caught.
source tests/support/script.sh

[[ -z $SANITIZE ]] || skip "this library is not the ordinary one"
"$CC" -O1 -g -fsanitize=address,undefined -Iinclude tests/runtime/programs/checked_by_tools.c \
    "$BUILD_DIR/lib/librookery.a" -pthread -lm -o "$scratch/program" ||
    skip "this compiler has no AddressSanitizer"

for after_return in 0 1; do
    ASAN_OPTIONS=detect_stack_use_after_return=$after_return run "$scratch/program"
    check_equal "$status $out $err" "0 2520 "
done
run "$scratch/program" stack
check_contains "$err" "stack-buffer-overflow"
run "$scratch/program" freed
check_contains "$err" "heap-use-after-free"
run "$scratch/program" leak
check_contains "$err" "32 byte(s) leaked"
