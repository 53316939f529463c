#!/usr/bin/env bash
# Tests that were written for real sockets pass on simulated ones too, with short reads and writes.
source tests/support/script.sh

# simulate PROGRAM EXCLUDED: runs the tests whose names do not match a regular expression.
simulate() {
    local program=$BUILD_DIR/tests/$1 names
    [[ -x $program ]] || return 0 # an optional part's
    mapfile -t names < <("$program" --list | grep -vE "/stress|$2")
    TEST_SIMULATE=0.2 "$program" "${names[@]}"
}

# Those left out use a socket's descriptor, or fail allocations, which the simulator cannot bear.
simulate io/test_framing '^$'
simulate io/test_tls 'frames_cross|cut_short|reset_in_mid'
simulate erlang/test_node 'listens_only|any_allocation'
simulate erlang/test_peers '^$'
