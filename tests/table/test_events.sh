#!/usr/bin/env bash
# A table's life shows in telemetry.
source tests/support/script.sh

ROOKERY_SCHEDULERS=1 ROOKERY_SEED=1 ROOKERY_TELEMETRY=runtime,process ROOKERY_TELEMETRY_FILE=$scratch/log \
    "$BUILD_DIR/tests/table/programs/eventful"
run "$BUILD_DIR/bin/rookery" dump "$scratch/log"
check_equal "$(grep -o '[a-z]*_table_.*' <<<"$out" | sed -E 's/ +(pid|table)=[^ ]*//g')" \
    'process_table_new name="cache"
process_table_size size=4096 memory=196608
runtime_table_full limit=240000
process_table_owner
process_table_drop size=5000 memory=240000'
