#!/usr/bin/env bash
# Signals, servers and supervisors have the same outcomes as on Erlang.
source tests/support/script.sh

command -v erlc >/dev/null || skip "Erlang is not installed"
scenarios=tests/behaviour/scenarios.terms
program=$BUILD_DIR/tests/behaviour/programs/scenarios
unset ROOKERY_SCHEDULERS

timeout 60 "$program" "$scenarios" >"$scratch/plain"
ROOKERY_LANES=on timeout 60 "$program" "$scenarios" >"$scratch/lanes"
ROOKERY_STRESS=on timeout 60 "$program" "$scenarios" >"$scratch/stress"

erlc -Werror -o "$scratch" tests/behaviour/scenarios.erl
ERL_CRASH_DUMP_SECONDS=0 timeout 60 erl +S 1 -noshell -pa "$scratch" \
    -run scenarios main "$scenarios" "$scratch"/{plain,lanes,stress}
