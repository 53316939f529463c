#!/usr/bin/env bash
# A real Erlang judges random terms. ERL may name another release's erl, and ROUNDS asks for more.
source tests/support/script.sh

erl=$(command -v "${ERL:-erl}") || skip "Erlang is not installed"
port=$BUILD_DIR/tests/encoding/programs/port
[[ -x $port ]] || skip "rookery-erlang was not built"
seed=${TEST_SEED:-$RANDOM}
echo "TEST_SEED=$seed"
run "$(dirname "$erl")/escript" tests/encoding/judge.escript "$port" "$seed" "${ROUNDS:-1500}"
check_contains "$out$err" "agrees"
check_equal "$status" 0
echo "$out"
