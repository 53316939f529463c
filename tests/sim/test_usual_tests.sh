#!/usr/bin/env bash
# Tests that were written for real sockets pass on simulated ones too.
source tests/support/script.sh

# simulate PROGRAM EXCLUDED CHANCE: runs the tests whose names do not match a regular expression,
# with that chance of a short read or write.
simulate() {
    local program=$BUILD_DIR/tests/$1 names
    [[ -x $program ]] || return 0 # an optional part's
    mapfile -t names < <("$program" --list | grep -vE "/stress|$2")
    TEST_SEED=${TEST_SEED:-1} TEST_SIMULATE=$3 "$program" "${names[@]}"
}

# Those left out use a socket's descriptor, or fail allocations, which the simulator cannot bear.
simulate io/test_framing '^$' 0
simulate io/test_tls 'frames_cross|cut_short|reset_in_mid' 0
simulate erlang/test_node 'listens_only|any_allocation' 0.2
simulate erlang/test_peers '^$' 0.2
