#!/usr/bin/env bash
# The same random calls give the same results on a table and on ETS.
source tests/support/script.sh

command -v escript >/dev/null || skip "Erlang is not installed"
seed=${TEST_SEED:-$RANDOM}
echo "TEST_SEED=$seed"
for kind in set ordered_set; do
    escript tests/table/ets.escript $kind "$seed" 5000 >"$scratch/calls"
    run "$BUILD_DIR/tests/table/programs/replay" $kind <"$scratch/calls"
    check_equal "$out$err" "5000 calls agree"
done
