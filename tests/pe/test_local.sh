# shellcheck shell=bash
# Local PEs and workers. The cases are in programs/launched.c.
source tests/pe/launch.sh

launched=$BUILD_DIR/tests/pe/programs/launched

# One PE loads no MPI and starts no thread for others, yet can have workers.
run "$launched" census alone
check_ran 1
run "$launched" workers nested
check_ran ""
run "$launched" deadlock
check_equal "$status" 1
check_contains "$err" deadlock

# `app` runs once, after every initialiser, and each PE reaches each.
INITIALISER=dawdles run_local 4 "$launched" census
check_ran 4
check_equal "$err" ""
PES_OPTION=3 run "$launched" census
check_ran 3
PES_OPTION=3 run_local 2 "$launched" census
check_ran 2
run_local 32 "$launched" census
check_ran 32
run_local 32 "$BUILD_DIR/tests/pe/programs/scenarios"
check_ran "$("$BUILD_DIR/tests/pe/programs/scenarios" --list)"
run_local 3 bash -c '"$@" <&- 2>&-' - "$launched" census
check_ran 3
for count in 0 many 100000; do
    run_local "$count" "$launched" census
    check_equal "$status" 2
    check_contains "$err" "ROOKERY_PES is \"$count\", but must be a whole number from 1 to"
done
run_local 64 bash -c 'ulimit -n 40 && exec "$@"' - "$launched" census
check_equal "$status" 2
check_contains "$err" "Too many open files"

# The PEs share the cores, unless they are told how many to use.
run "$launched" cores
cores=$out
run_local 2 "$launched" cores
check_ran $((cores > 2 ? cores : 2))
ROOKERY_SCHEDULERS=3 run_local 2 "$launched" cores
check_ran 6

ROOKERY_LONG_STRETCH=600s \
    run_local 3 "$launched" input nested interrupt order push_back small_stack flood <<<x
check_ran ""
check_equal "$err" ""
run_local 3 "$launched" workers last_words
check_ran ""
check_contains "$err" "worker PE 11 exited with status 3"
run_local 3 "$launched" lose_pe
check_ran ""
check_contains "$err" "PE 2 exited with status 7"
run "$launched" bad_workers
check_ran ""
check_contains "$err" "is refused: its executable"
cp "$launched" "$scratch/copy"
run "$scratch/copy" replaced
check_ran ""

run_local 2 "$launched" idle 300
idle_limit=200
[[ -z $SANITIZE ]] || idle_limit=2000 # a sanitizer works too, but far less than a PE that spins
((out < idle_limit)) || fail "an idle PE used $out hundredths of a percent of a core"
if [[ -z $SANITIZE ]]; then # it judges peak memory, which a sanitizer adds to
    run_local 2 "$launched" huge
    check_ran ""
fi

ROOKERY_MAX_ATOMS=4096 run_local 1 "$launched" no_atoms
check_ran ""

# Exit statuses
run_local 3 "$launched" crash
check_equal "$status" 1
run_local 3 "$launched" halt 9
check_equal "$status" 9
INITIALISER=fails run_local 3 "$launched" census
check_equal "$status:$out" 2:
check_contains "$err" "the initialiser ended with no_licence"
INITIALISER=exits run_local 3 "$launched" census
check_equal "$status:$out" 2:
check_contains "$err" "PE 2 exited with status 5"

# A PE that is stuck in plain C still answers, and does not keep the program from ending.
ROOKERY_GRACE=0ms run_local 2 "$launched" hang
check_ran ""
check_contains "$err" "did not end when killed"

# No PE outlives the first, not even one that is stopped.
ROOKERY_PES=3 timeout 60 "$launched" stay >"$scratch/pids" &
disown
await_pids "$scratch/pids"
check_equal "${#pids[@]}" 4
kill -STOP "${pids[1]}"
kill -KILL "${pids[0]}"
eventually have_all_ended "${pids[@]}"

ROOKERY_TELEMETRY=user ROOKERY_TELEMETRY_FILE=$scratch/run.rklog run_local 2 "$launched" marks
check_ran ""
check_marks "$scratch"/run.pe{0,1,3}.rklog
