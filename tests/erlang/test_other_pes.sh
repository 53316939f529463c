#!/usr/bin/env bash
# An Erlang node talks to the processes of every PE.
source tests/erlang/cluster.sh
run_suite other_pes
