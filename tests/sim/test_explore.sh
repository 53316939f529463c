#!/usr/bin/env bash
# `rookery explore` shrinks a failure, and tells of escapes, unreached states and runs that differ.
source tests/support/script.sh

explore=("$BUILD_DIR/bin/rookery" explore --timeout 60s --shrink 60s)
quirks=$BUILD_DIR/tests/sim/programs/quirks

run "${explore[@]}" --jobs 3 --log "$scratch/log" -- "$quirks" datagrams
check_equal "$status" 1
check_contains "$err" "twice"
[[ $(grep '^  ' <<<"$out") =~ ^\ \ [0-9.]+s\ duplicate\ sender\>tester\ [0-9]+ms$ ]] ||
    fail "not shrunk to the one fault: $out"
check_contains "$("$BUILD_DIR/bin/rookery" dump "$scratch/log")" duplicate
shrunk=$out
run bash -c "$(tail -n 1 <<<"$shrunk")"
check_contains "$status $err" "1 rookery: error"
run "${explore[@]}" --jobs 1 -- "$quirks" datagrams
check_equal "$out" "$shrunk"

ROOKERY_SEED=1 ROOKERY_SEED_PLAN=none run "$quirks" datagrams
check_equal "$status" 0
printf '# A plan may be a file.\n50ms loss sender>tester\n0.5s duplicate sender>tester 1ms\n' \
    >"$scratch/plan"
ROOKERY_SEED=1 ROOKERY_SEED_PLAN=@$scratch/plan run "$quirks" datagrams
check_contains "$err" "{twice,<<0,0,0,49>>}"
[[ $err != *"no effect"* ]] || fail "a warning of an entry that acted: $err"
ROOKERY_SEED=1 ROOKERY_SEED_PLAN="0.1s crash sender 1s ; 0.2s pause sender 1ms; 9s loss sender>tester" \
    run "$quirks" datagrams
check_equal "$status $(grep -c 'no effect' <<<"$err")" "0 2"
check_contains "$err" '"0.1s crash sender 1s", which had no effect'
check_contains "$err" '"9s loss sender>tester", which had no effect'
ROOKERY_SEED=1 ROOKERY_SEED_PLAN=$(printf '%ss reset a>b;' {1..12}) run "$quirks"
check_contains "$err" '"10s reset a>b"'
check_contains "$err" "has 2 more that had no effect"
for plan in "1s quake a" "soon crash a 1s" "1s crash a" "1s crash a 0s" "1s tear a x" "@$scratch/no" \
    $'1s crash a\030b 1s' "1s crash $(printf 'a%.0s' {1..2000}) 1s"; do
    ROOKERY_SEED=1 ROOKERY_SEED_PLAN=$plan run "$quirks"
    check_contains "$status $err" "2 rookery: error: cannot start a runtime: ROOKERY_SEED_PLAN"
done

run "${explore[@]}" --seeds 100 --shrink 0s -- "$quirks" far
check_contains "$err" overtaken

run "${explore[@]}" --seeds 3 --repeat -- "$quirks" marks
check_equal "$status $out" $'0 No seed reached the state "seed 1000".\nSeeds 1 to 3 pass, and repeat.'
run "${explore[@]}" --seeds 100 -- "$quirks" marks
check_equal "$status $out" '1 No seed reached the state "seed 1000".'

run "${explore[@]}" --repeat -- "$quirks" pid
check_contains "$status $out" "1 Seed 1 does not repeat: two runs differ in their steps"
# shellcheck disable=SC2016
run "${explore[@]}" --repeat -- sh -c 'echo $$'
check_contains "$status $out" "differ in their standard output"

run "${explore[@]}" --seeds 2 -- "$quirks" descriptor
check_contains "$status $err" "0 rookery: the program escapes the simulation: it uses a real descriptor"

# The lock is free once the wrapper's child has gone.
# shellcheck disable=SC2016
run "$BUILD_DIR/bin/rookery" explore --seeds 1 --timeout 300ms -- \
    sh -c 'exec 9>"$0"; flock 9; sleep 100; true' "$scratch/lock"
check_contains "$status $out" "1 Seed 1 fails: it did not end in time"
flock --wait 30 "$scratch/lock" true || fail "a run that timed out has left a process behind"
