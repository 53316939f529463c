#!/usr/bin/env bash
# A program built with AddressSanitizer and UndefinedBehaviorSanitizer against the ordinary library
# is quiet when it is right, and its bugs are caught.
source tests/support/script.sh

[[ -z $SANITIZE ]] || skip "this library is not the ordinary one"

# check_caught BUG REPORT
check_caught() {
    run "$scratch/program" "$1"
    check_contains "$err" "$2"
}

tried=0
for compiler in $(printf '%s\n' "$CC" "$(command -v clang)" | uniq); do
    "$compiler" -fsanitize=address,undefined -xc - -o "$scratch/program" <<<'int main(void) {}' ||
        continue
    tried=1

    "$compiler" -O1 -g -fsanitize=address,undefined -Iinclude tests/runtime/programs/checked_by_tools.c \
        "$BUILD_DIR/lib/librookery.a" -pthread -lm -o "$scratch/program"
    for after_return in 0 1; do
        ASAN_OPTIONS=detect_stack_use_after_return=$after_return run "$scratch/program"
        check_equal "$status $out $err" "0 2520 2520 40 "
    done
    check_caught stack "stack-buffer-overflow"
    check_caught freed "heap-use-after-free"
    check_caught leak "32 byte(s) leaked"
    check_caught overflow "signed integer overflow"
done
((tried)) || skip "no compiler here has AddressSanitizer"
