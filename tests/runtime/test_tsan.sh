#!/usr/bin/env bash
# Under ThreadSanitizer a program is quiet when it is right, and a race between processes is caught.
source tests/support/script.sh

[[ $SANITIZE == *thread* ]] || skip "the library must be built with ThreadSanitizer too"
"$CC" -O1 -g -fsanitize=thread -Iinclude tests/runtime/programs/checked_by_tools.c \
    -L"$BUILD_DIR/lib" -Wl,-rpath,"$BUILD_DIR/lib" -lrookery -pthread -o "$scratch/program"
unset TSAN_OPTIONS UBSAN_OPTIONS # it reads both

run "$scratch/program"
check_equal "$status $out $err" "0 2520 2520 40 "
run "$scratch/program" race
check_equal "$status" 66
check_contains "$err" "data race"
check_contains "$err" "global 'unguarded'"
check_equal "$(grep -c '#[0-9] racer ' <<<"$err")" 2
check_contains "$err" "reported 1 warnings"
