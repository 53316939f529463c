#!/usr/bin/env bash
# Elixir supervises and uses Rookery nodes.
source tests/erlang/cluster.sh
command -v elixir >/dev/null || skip "Elixir is not installed"
LC_ALL=C.UTF-8 timeout 500 elixir --sname tester@localhost -r elixir/lib/rookery/node.ex \
    tests/erlang/node_test.exs
check_planted_bug 'contained.c:[0-9:]+ runtime error|SEGV on unknown address 0x0+ '
