#!/usr/bin/env bash
# The supervised tree answers every good request, and reports each crash once.
source tests/support/script.sh

expected=$(
    for _ in 1 2 3 4; do
        printf '%s\n' '60 / 1 = 60' '60 / 2 = 30' '60 / 0 crashed its worker'
    done
    echo '8 served'
)
for stress in off on; do
    run env ROOKERY_STRESS=$stress "$BUILD_DIR/examples/supervised"
    check_equal "$status" 0
    check_equal "$out" "$expected"
    check_equal "$(grep -c '(left): crashed\|(right): crashed' <<<"$err")" 4
    check_contains "$err" '{divide,60,0}'
done
