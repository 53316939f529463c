#!/usr/bin/env bash
# rookery-nif runs a library that uses the whole interface, and refuses what it cannot run.
source tests/nif/nif.sh

ulimit -c 0
# The node exits without waiting for calls that hang, and so joins no thread.
export TSAN_OPTIONS=${TSAN_OPTIONS:-}:report_thread_leaks=0
export PROBE=$scratch/probe.so
build_library "$PROBE" tests/nif/library/*.c
"$otp_bin/erlc" -o "$scratch" tests/erlang/suite.erl tests/nif/{probe,interface,lifetimes}.erl \
    elixir/src/*.erl
run_suites interface lifetimes
check_planted_bug SEGV
timeout 500 "$erl" -noinput -pa "$scratch" -s suite main interface

nif=$BUILD_DIR/bin/rookery-nif

# It defines every function that the header declares.
echo '#include <erl_nif.h>' >"$scratch/header.c"
declared=$("$CC" -E -I"$otp_include" "$scratch/header.c" | grep -w extern |
    grep -oP '\benif_\w+(?= ?\()' | sort -u)
(($(wc -l <<<"$declared") > 160)) || fail "too few functions were found in erl_nif.h"
check_equal "$(comm -23 - <(nm -D --defined-only "$nif" | cut -d' ' -f3 | sort) <<<"$declared")" ""

run "$nif" --list "$PROBE"
check_equal "$out" "$(printf '{probe,%s}.\n' run,2 run_on_cpu,2 run_on_io,2 loaded_with,0)"

# refused STATUS TEXT ARGUMENT...
refused() {
    run "$nif" "${@:3}"
    check_equal "$status $out" "$1 "
    check_contains "$err" "$2"
}

echo 'int enif_of_the_future(void); int use(void) { return enif_of_the_future(); }' \
    >"$scratch/future.c"
build_library "$scratch/future.so" "$scratch/future.c"
build_library "$scratch/plain.so" "$scratch/header.c"
refused 1 "enif_of_the_future" a@localhost "$scratch/future.so"
refused 1 "is not a NIF library" a@localhost "$scratch/plain.so"
refused 1 "No such file" a@localhost absent.so
refused 1 "a second library for the module probe" a@localhost "$PROBE" "$PROBE"
refused 1 "returned 7 when given 7" a@localhost "$PROBE" --load-info 7
refused 1 "is not a term" a@localhost "$PROBE" --load-info '{1,'
refused 1 "hexadecimal digits" a@localhost "$PROBE" --load-info-hex 836
refused 1 "name" "a b@localhost" "$PROBE"
refused 2 "expected NAME@HOST and a library" a@localhost
refused 2 "there is no option --other" a@localhost "$PROBE" --other
refused 2 "--linger takes a time" a@localhost "$PROBE" --linger infinity
refused 2 "--port takes a number from 1 to 65535" a@localhost "$PROBE" --port 65536
