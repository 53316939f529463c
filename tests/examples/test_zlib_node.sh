#!/usr/bin/env bash
# Elixir uses the zlib example, also with a collection at every allocation.
source tests/erlang/cluster.sh
command -v elixir >/dev/null || skip "Elixir is not installed"
LC_ALL=C.UTF-8 timeout 500 elixir --sname tester@localhost -r elixir/lib/rookery/node.ex \
    -r examples/zlib_node/zlib_node.ex tests/examples/zlib_node_test.exs
