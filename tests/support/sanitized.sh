# shellcheck shell=bash
# sanitized.sh COMMAND... runs a test of a sanitized build, and fails it if a sanitizer reports on any
# OS process that it starts: even on one whose status and standard error nobody looks at.
set -euo pipefail

SANITIZER_REPORTS=$(mktemp -d -t rookery-reports-XXXXXX)
export SANITIZER_REPORTS TEST_TIMEOUT=${TEST_TIMEOUT:-180}
trap 'rm -rf "$SANITIZER_REPORTS"' EXIT

# Each reads its variable from left to right, so the caller's options override all but the path.
# Detecting use after return costs megabytes for each process; runtime/asan covers it.
log=log_path=$SANITIZER_REPORTS/report
export ASAN_OPTIONS=detect_stack_use_after_return=0:${ASAN_OPTIONS:-}:$log
export UBSAN_OPTIONS=print_stacktrace=1:${UBSAN_OPTIONS:-}:$log
export TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=0:${TSAN_OPTIONS:-}:$log

status=0
"$@" || status=$?

for report in "$SANITIZER_REPORTS"/*; do
    [[ -s $report ]] || continue
    echo "A sanitizer reported on OS process ${report##*.}:"
    cat "$report"
    status=1
done >&2
exit "$status"
