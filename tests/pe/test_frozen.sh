# shellcheck shell=bash
# PEs that stop answering. The cases are in programs/frozen.c.
source tests/pe/launch.sh

frozen=$BUILD_DIR/tests/pe/programs/frozen

run_local 3 "$frozen" stopped
check_ran "done"
check_contains "$err" "worker PE 4 has been silent for 0.5 s, and is given up"
check_contains "$err" "error: PE 2 has been silent"

run_local 3 "$frozen" busy
check_ran "done"
run_local 2 "$frozen" suspended
check_ran "done"
ROOKERY_PE_TIMEOUT=infinity run_local 2 "$frozen" debugged
check_ran "done"

ROOKERY_PE_TIMEOUT=infinity run_local 3 "$frozen" job
check_ran "done"
check_contains "$err" "a job goes on without a worker of PE 2, which is silent"

have_mpi || exit 0

# The job ends with the status of PE 0's `main`, although it cannot be finalised.
run_mpi 3 "$frozen" stopped 7
check_equal "$status:$out" "7:done"
check_contains "$err" "the job will end by MPI_Abort"
run_mpi 3 "$frozen" woken
check_ran "done"
check_contains "$err" "PE 2 ends its processes, as it has been given up"
run_mpi 3 "$frozen" cut
check_ran "done"
check_contains "$err" "PE 1 cannot hear PE 2, so PE 2 is given up"
run_mpi 3 "$frozen" job
check_ran "done"

ROOKERY_PE_TIMEOUT=200ms run_mpi 3 "$frozen" first
((status != 0)) || fail "the job succeeded without its first rank"
check_contains "$err" "PE 0 has been silent for 0.6 s"
