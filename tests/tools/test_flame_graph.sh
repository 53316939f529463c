#!/usr/bin/env bash
# The flame graph of `rookery profile`, in a real browser. CHROMIUM names one that is not on the PATH.
source tests/support/script.sh

CHROMIUM=${CHROMIUM:-$(command -v chromium chromium-browser google-chrome | head -n 1 || true)}
[[ -n $CHROMIUM ]] || skip "Chromium is not installed"
command -v npm >/dev/null || skip "npm is not installed"
[[ -z $SANITIZE ]] || skip "tools/profile runs the same C"

coproc { exec "$BUILD_DIR/tests/tools/programs/profiled" handlers; }
program=$! tries=0
read -r -u "${COPROC[0]}"
until grep -qs '>named<' "$scratch/flame.svg" && grep -q '>a;b ' "$scratch/flame.svg"; do
    "$BUILD_DIR/bin/rookery" profile --duration $((++tries * 500))ms --rate 1000 \
        --svg "$scratch/flame.svg" $program >/dev/null
done
input=${COPROC[1]}
exec {input}>&-
NODE_PATH=$(BUILD_DIR=$BUILD_DIR scripts/javascript/install)/node_modules \
    node tests/tools/flame_graph.cjs "$CHROMIUM" "$scratch/flame.svg"
