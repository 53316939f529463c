# shellcheck shell=bash
source tests/pe/launch.sh

run_local 3 "$BUILD_DIR/tests/skeleton/programs/lost_pe"
check_ran 2
