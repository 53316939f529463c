# shellcheck shell=bash
# The scenarios, on one PE, on local PEs and under MPI; and with a collection at every allocation.
source tests/pe/launch.sh

check_scenarios "$BUILD_DIR/tests/skeleton/programs/scenarios"
