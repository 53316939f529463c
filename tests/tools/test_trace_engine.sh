#!/usr/bin/env bash
# The output of `rookery trace`, in the engine of Chrome's viewer.
source tests/support/script.sh

command -v npm >/dev/null || skip "npm is not installed"
packages=$(BUILD_DIR=$BUILD_DIR scripts/javascript/install)/node_modules
PATH=$BUILD_DIR/bin:$BUILD_DIR/tests/tools/programs:$PATH
cd "$scratch"

rookery trace "$SOURCE_DIR/tests/tools/version1.rklog" old.json
ROOKERY_TELEMETRY=all ROOKERY_PES=3 spread
rookery trace rookery.pe*.rklog pes.json
ROOKERY_TELEMETRY=all troubled ports
rookery trace rookery.rklog ports.json
ROOKERY_TELEMETRY=all ROOKERY_SEED=1 sample
rookery trace rookery.rklog seeded.json
NODE_PATH=$packages node "$SOURCE_DIR/tests/tools/trace_engine.cjs" ./*.json
