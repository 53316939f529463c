#!/usr/bin/env bash
# Erlang writes random terms; we read and print them; Erlang checks what we printed.
source tests/support/script.sh

command -v escript >/dev/null || skip "Erlang is not installed"
seed=${TEST_SEED:-$RANDOM}
echo "TEST_SEED=$seed"
escript tests/term/erlang_text.escript write "$seed" "$scratch/theirs"
"$BUILD_DIR/tests/term/programs/reprint" <"$scratch/theirs" >"$scratch/ours"
escript tests/term/erlang_text.escript check "$scratch/theirs" "$scratch/ours"
