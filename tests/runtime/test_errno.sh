#!/usr/bin/env bash
# After a switch, compiled code looks errno up again: whichever header came first, in C and C++, and
# in the inline functions of earlier headers. A call that changes thread stands in for the switch.
source tests/support/script.sh

cat >"$scratch/use" <<'END'
#include FIRST
static inline void clear_early(void) { errno = 0; }
static inline int read_early(void) { return errno; }
#include SECOND
int mistakes(void (*change_thread)(void)) {
    int count = 0;
    for (int round = 0; round < 2; round++) {
        clear_early();
        errno = 0;
        change_thread();
        count += (errno != EDOM) + (read_early() != EDOM);
    }
    return count;
}
END

# The C library's lookup is replaced by one that moves, and the use is compiled apart from it.
cat >"$scratch/main.c" <<'END'
#include <errno.h>
static int variables[3], thread;
int *__errno_location(void) { return &variables[thread]; }
static void change_thread(void) { variables[++thread] = EDOM; }
int mistakes(void (*)(void)) __asm__(SYMBOL);
int main(void) { return mistakes(change_thread); }
END

# mistakes LANGUAGE FIRST SECOND [FLAG...] leaves their number in $status.
mistakes() {
    local compiler=("$CC" -x c -std=c11) symbol=mistakes
    [[ $1 == c ]] || compiler=("$CXX" -x c++ -std=c++17) symbol=_Z8mistakesPFvvE
    "${compiler[@]}" -O2 -Wall -Wextra -Werror -Iinclude "-DFIRST=\"$2\"" "-DSECOND=\"$3\"" "${@:4}" \
        -c "$scratch/use" -o "$scratch/use.o"
    "$CC" "-DSYMBOL=\"$symbol\"" "$scratch/main.c" "$scratch/use.o" -o "$scratch/program"
    run "$scratch/program"
}

while read -r language first second; do
    mistakes "$language" "$first" "$second"
    [[ $status == 0 ]] || fail "$status mistakes in $language, with $first before $second"
done <<'END'
c errno.h rookery.h
c rookery.h errno.h
c++ cerrno rookery.h
c++ rookery.h cerrno
END

# Opting out leaves the C library's definition, which shows that the test can fail.
mistakes c errno.h rookery.h -DRK_NO_ERRNO_MACRO
[[ $status != 0 ]] || fail "errno was redefined despite RK_NO_ERRNO_MACRO"
