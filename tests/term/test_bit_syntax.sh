#!/usr/bin/env bash
# Random binary patterns build and match here as they do in Erlang.
source tests/support/script.sh

command -v escript >/dev/null || skip "Erlang is not installed"
seed=${TEST_SEED:-$RANDOM}
echo "TEST_SEED=$seed"
escript tests/term/bit_syntax.escript "$seed" >"$scratch/cases"
counts=$("$BUILD_DIR/tests/term/programs/bit_syntax" "$scratch/cases")
read -r built matched unmatched <<<"$counts"
((built == 600 && matched > 600 && unmatched > 600)) || fail "too few cases were tried: $counts"
