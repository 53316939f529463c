#!/usr/bin/env bash
# A Rookery node uses Erlang nodes, which also freeze and die.
source tests/erlang/cluster.sh
run_suite outgoing
