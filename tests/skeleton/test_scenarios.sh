# shellcheck shell=bash
# The scenarios, on one PE, on local PEs and under MPI; and with a collection at every allocation.
source tests/pe/launch.sh

scenarios=$BUILD_DIR/tests/skeleton/programs/scenarios
on_every_transport "$scenarios"
check_equal "$out" "$("$scenarios" --list)"

expected=$out
ROOKERY_STRESS=1 run_local 2 "$scenarios"
check_ran "$expected"
