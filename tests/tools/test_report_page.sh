#!/usr/bin/env bash
# The page of `rookery report`, in a real browser. CHROMIUM names one that is not on the PATH.
source tests/support/script.sh

CHROMIUM=${CHROMIUM:-$(command -v chromium chromium-browser google-chrome | head -n 1 || true)}
[[ -n $CHROMIUM ]] || skip "Chromium is not installed"
export BUILD_DIR CHROMIUM SCRATCH=$scratch
python3 -B tests/tools/report_page.py "$@"
