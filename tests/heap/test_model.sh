#!/usr/bin/env bash
# Random programs agree with a reference, with and without stress mode. $1 names another build.
source tests/support/script.sh

program=${1:-$BUILD_DIR/tests/heap/programs/model}
first=${TEST_SEED:-$RANDOM}
for seed in $(seq "$first" $((first + 3))); do
    for stress in 0 1; do
        steps=$((stress ? 5000 : 100000))
        [[ $SANITIZE != *thread* ]] || steps=$((steps / 10))
        ROOKERY_STRESS=$stress run "$program" "$seed" $steps
        check_equal "TEST_SEED=$seed: $status $out $err" "TEST_SEED=$seed: 0 $steps steps agree "
    done
done
