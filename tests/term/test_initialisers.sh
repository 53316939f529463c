#!/usr/bin/env bash
# The time and list macros nest in static initialisers, and draw no warning, in C and in C++.
source tests/support/script.sh
source tests/term/compilers.sh

[[ -z $SANITIZE ]] || skip "this test does not use the library"

for compiler in "${compilers[@]}"; do
    for flags in "-xc -std=c17 -O0" "-xc -std=gnu11 -O2" "-xc++ -std=c++20 -fno-threadsafe-statics"; do
        # shellcheck disable=SC2086
        run "$compiler" $flags -Wall -Wextra -Wshadow -Wconversion -Wno-missing-field-initializers \
            -Werror -fno-exceptions -Iinclude tests/term/samples/initialisers.c -o "$scratch/program"
        check_equal "$compiler $flags: $status $err" "$compiler $flags: 0 "
        run "$scratch/program"
        check_equal "$compiler $flags: $status $out" "$compiler $flags: 0 "
    done
done
