# shellcheck shell=bash
# PEs that are MPI ranks. The cases are in programs/launched.c.
source tests/pe/launch.sh

launched=$BUILD_DIR/tests/pe/programs/launched

# Under any launcher, a program that cannot use MPI says so and does not run.
for variable in OMPI_COMM_WORLD_SIZE PMI_SIZE SLURM_STEP_NUM_TASKS; do
    run env "$variable=4" ROOKERY_MPI_MODULE="$scratch/absent.so" "$launched" census
    check_equal "$status:$out" 2:
    check_contains "$err" "$variable says that this is one of 4 ranks, but cannot use MPI"
    check_contains "$err" absent.so
    run env "$variable=4" ROOKERY_IGNORE_LAUNCHER=1 "$launched" census alone
    check_ran 1
    run env "$variable=1" "$launched" census alone
    check_ran 1
done

# Hydra's -pmi-port gives a rank its number, and no size.
run env PMI_PORT=localhost:0 PMI_ID=2 ROOKERY_MPI_MODULE="$scratch/absent.so" "$launched" census
check_equal "$status:$out" 2:
check_contains "$err" "PMI_PORT says that this is one of 3 or more ranks, but cannot use MPI"
run env PMI_PORT=localhost:0 "$launched" census alone
check_ran 1

have_mpi || skip "this build cannot run under MPI"

# To another MPI's launcher, each copy would look like a job of one rank.
run env SLURM_STEP_NUM_TASKS=4 ASAN_OPTIONS="${ASAN_OPTIONS:-}:detect_leaks=0" "$launched" census
check_equal "$status:$out" 2:
check_contains "$err" "built for another MPI"

if [[ $("$MPIRUN" --version) == *HYDRA* ]]; then
    for ranks in 1 3; do
        run_mpi "$ranks" -pmi-port "$launched" census
        check_ran "$ranks"
    done
fi

INITIALISER=dawdles ROOKERY_PES=2 run_mpi 3 "$launched" census nested small_stack
check_ran 3
check_equal "$err" ""

# Several schedulers in each rank send and poll, and MPI must see one at a time. `flood` ends with
# messages on their way, and every one must be received before MPI is finalised.
"$CC" -shared -fPIC -O1 -Isrc tests/pe/module/audited.c -o "$scratch/audited.so" -ldl
ROOKERY_MPI_MODULE=$scratch/audited.so REAL_MPI_MODULE=$BUILD_DIR/lib/rookery/mpi.so \
    ROOKERY_SCHEDULERS=3 run_mpi 3 "$launched" order flood
check_equal "$status:$err" 0:
check_equal "$(awk '{ sum += $2 } END { print NR, sum }' <<<"$out")" "3 0"

# rookery-bench starts mpirun itself, for root too.
if [[ $MPIRUN == mpirun ]]; then
    run env -u OMPI_ALLOW_RUN_AS_ROOT ASAN_OPTIONS="${ASAN_OPTIONS:-}:detect_leaks=0" \
        "$BUILD_DIR/bin/rookery-bench" mpi_stream_small </dev/null
    check_equal "$status" 0
    check_contains "$out" '"unit":"msg/s","checksum":500000500000,'
fi

# The module is found from a prefix that holds the program, or that is on its library path.
mkdir -p "$scratch"/prefix/{bin,lib}
cp -r "$BUILD_DIR/lib/rookery" "$scratch/prefix/lib"
cp "$launched" "$scratch/prefix/bin"
run_mpi 2 "$scratch/prefix/bin/launched" module prefix/lib/rookery/mpi.so push_back workers
check_ran ""
LD_LIBRARY_PATH=$scratch/prefix/lib:${LD_LIBRARY_PATH:-} \
    run_mpi 2 "$launched" module prefix/lib/rookery/mpi.so
check_ran ""

# A rank has a scheduler for each core that it is bound to, and unbound ranks share theirs.
run "$launched" cores
cores=$out
run_mpi 2 --bind-to none "$launched" cores
check_ran $((cores > 2 ? cores : 2))
if ((cores > 1)); then
    cpu=$(sed -n 's/^Cpus_allowed_list:\s*\([0-9]*\).*/\1/p' /proc/self/status)
    run_mpi 2 --bind-to none taskset -c "$cpu" "$launched" cores
    check_ran 2
    check_contains "$err" "bound the ranks on PE 0's machine to 1 of"
fi

# Polling backs off. The bound leaves room for a loaded machine; a rank that spun would be far over.
run_mpi 2 "$launched" idle 500
((out < 1000)) || fail "an idle rank used $out hundredths of a percent of a core"

if [[ -z $SANITIZE ]]; then # it judges peak memory, which a sanitizer adds to
    run_mpi 2 "$launched" huge
    check_ran ""
fi

# Messages arrive although every scheduler is in plain C, and the job still ends.
ROOKERY_GRACE=0ms run_mpi 2 "$launched" hang
check_ran ""

run_mpi 3 "$launched" halt 9
check_equal "$status" 9
INITIALISER=fails run_mpi 2 "$launched" census
check_equal "$status" 2
check_contains "$err" "the initialiser ended with no_licence"

run_mpi 1 "$launched" census : -n 1 "$BUILD_DIR/examples/first"
check_equal "$status" 2
check_contains "$err" "PE 1 is refused: its executable"
[[ $out != 2* && $out != *5050* ]] || fail "a program ran: $out"

# A dead rank ends the job, with the workers of every rank.
timeout 60 "$MPIRUN" -n 2 "$launched" stay >"$scratch/pids" 2>/dev/null </dev/null &
await_pids "$scratch/pids"
kill -KILL "${pids[0]}"
! wait $! || fail "the job succeeded without its first rank"
eventually have_all_ended "${pids[@]}"
