# shellcheck shell=bash
source tests/pe/launch.sh

scenarios=$BUILD_DIR/tests/skeleton/programs/scenarios
run_local 32 "$scenarios"
check_ran "$("$scenarios" --list)"
