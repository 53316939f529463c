#!/usr/bin/env bash
# Three seconds of what `make soak` does for ten minutes.
source tests/support/script.sh

run "$BUILD_DIR/tests/soak/programs/soak" 3
check_equal "$status $(grep -v 'has been silent for 2 s' <<<"$err")" "0 "
check_equal "$(grep -c ': [1-9][0-9]* rounds' <<<"$out")" 16
