#!/usr/bin/env bash
# The facts that test_order.c relies on are Erlang's.
source tests/support/script.sh

command -v escript >/dev/null || skip "Erlang is not installed"
run escript tests/term/order.escript tests/term/order.terms
check_contains "$out$err" "misordered: []"
check_equal "$status" 0
