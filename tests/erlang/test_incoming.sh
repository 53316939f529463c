#!/usr/bin/env bash
# An Erlang node uses examples/kv_node.
source tests/erlang/cluster.sh
run_suite incoming

# A fixed port, which the private EPMD never hears of.
port=$(free_port)
coproc node { ROOKERY_STOP_ON_EOF=1 "$BUILD_DIR/examples/kv_node" fixed@localhost --port "$port" --no-epmd; }
read -r -t 60 -u "${node[0]}" line
check_equal "$line" ready
[[ $("$otp_bin/epmd" -names) != *fixed* ]] || fail "it registered with EPMD"
run "$erl" -noinput -sname caller@localhost -dist_listen false -erl_epmd_port "$port" \
    -eval 'io:write(rpc:call(fixed@localhost, kv, sum, [[1, 2]])), halt().'
check_equal "$out" 3
