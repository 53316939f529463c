#!/usr/bin/env bash
# One seed gives one run, other seeds give others, and `rookery explore` finds a race.
source tests/support/script.sh

rookery=$BUILD_DIR/bin/rookery

# Prints what a run of the busy program wrote, and then its events.
record() {
    ROOKERY_SEED=$1 ROOKERY_TELEMETRY=process,schedule,signal ROOKERY_TELEMETRY_FILE=$scratch/log \
        timeout 60 "$BUILD_DIR/tests/runtime/programs/bustle"
    "$rookery" dump --kind process,schedule,signal "$scratch/log"
}

for seed in 1 2 3 4 5 6; do
    record $seed >"$scratch/$seed"
    check_contains "$(<"$scratch/$seed")" "60 minutes"
    check_contains "$(<"$scratch/$seed")" "signal_send"
    for _ in 1 2 3; do
        record $seed | cmp - "$scratch/$seed" || fail "seed $seed gave two different runs"
    done
    ROOKERY_SEED_KILLS=40 record $seed >"$scratch/killing"
    check_contains "$(<"$scratch/killing")" "killed"
    ROOKERY_SEED_KILLS=40 record $seed | cmp - "$scratch/killing" || fail "kills differ in $seed"
done
BUSTLE_DAWDLES=1 record 1 | cmp - "$scratch/1" || fail "real time shows in a seeded run"
check_equal "$(head -qn 1 "$scratch"/[1-6] | sort -u | wc -l)" 6

run "$rookery" explore -- "$BUILD_DIR/examples/race" "it's" ""
check_equal "$status" 1
check_contains "$err" "lost_deposit"
check_contains "$out" "race 'it'\\''s' ''"
run bash -c "$(tail -n 1 <<<"$out")"
check_equal "$status $out" "1 10"

run "$rookery" explore --seeds 20 --first 5 -- "$BUILD_DIR/examples/first"
check_equal "$status $out" "0 Seeds 5 to 24 pass."
run "$rookery" explore --seeds 2 --first 18446744073709551613 -- true
check_equal "$status $out" "0 Seeds 18446744073709551613 to 18446744073709551614 pass."
run "$rookery" explore --first 18446744073709551616 -- true
check_contains "$err" "--first takes a whole number"
run "$rookery" explore --kills 30 -- "$BUILD_DIR/examples/first"
check_contains "$out" "ROOKERY_SEED_KILLS=30"
run "$rookery" explore --timeout 50ms -- sleep 30
check_contains "$out" "did not end in time"
run "$rookery" explore -- "$scratch/absent"
check_contains "$err" "cannot run"
ROOKERY_SEED=1 ROOKERY_PES=2 run "$BUILD_DIR/examples/first"
check_contains "$err" "works with one PE"
