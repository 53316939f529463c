#!/usr/bin/env bash
# Scopes of a Rookery node beside Erlang's own pg.
source tests/erlang/cluster.sh
run_suite groups
