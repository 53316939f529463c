#!/usr/bin/env bash
# An Erlang node uses examples/kv_node.
source tests/erlang/cluster.sh
run_suite incoming
