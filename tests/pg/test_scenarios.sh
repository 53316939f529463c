# shellcheck shell=bash
# Scopes on one PE, on local PEs and under MPI.
source tests/pe/launch.sh

check_scenarios "$BUILD_DIR/tests/pg/programs/scenarios"
run_local 3 "$BUILD_DIR/tests/pg/programs/initialised"
check_ran "all have joined"
