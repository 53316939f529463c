#!/usr/bin/env bash
# One of each of the faults that `make soak` gives three nodes for ten minutes.
source tests/support/script.sh

run "$BUILD_DIR/tests/soak/programs/node_soak" 1
[[ $status == 0 ]] || fail "the status is $status, after: $err"
check_contains "$out" " faults; "
