#!/usr/bin/env bash
# The page of `rookery report` in real browsers, one after the other. CHROMIUM and FIREFOX name any
# that is not on the PATH, and BROWSERS chooses among them. Arguments go to node.
source tests/support/script.sh

command -v npm >/dev/null || skip "npm is not installed"
declare -A programs=(
    [chrome]=${CHROMIUM:-$(command -v chromium chromium-browser google-chrome | head -n 1 || true)}
    [firefox]=${FIREFOX:-$(command -v firefox-esr firefox | head -n 1 || true)}
)
export BUILD_DIR SCRATCH=$scratch
packages=$(scripts/javascript/install)/node_modules
missing=
for browser in ${BROWSERS:-chrome firefox}; do
    if [[ -n ${programs[$browser]} ]]; then
        NODE_PATH=$packages node "$@" tests/tools/report_page.cjs "$browser" "${programs[$browser]}"
    else
        missing+=" $browser"
    fi
done
[[ -z $missing ]] || skip "not installed:$missing"
