# shellcheck shell=bash
# What script tests share. A test begins with `source tests/support/script.sh`.
#
# It runs in the checkout's root, with SOURCE_DIR, BUILD_DIR, CC, CXX and SANITIZE set, and gets
# $scratch, an empty folder that is removed when it ends.
set -euo pipefail

: "${SOURCE_DIR:=$PWD}" "${BUILD_DIR:=$PWD/build}" "${CC:=cc}" "${CXX:=c++}" "${SANITIZE:=}"
scratch=$(mktemp -d -t rookery-test-XXXXXX)
trap 'rm -rf "$scratch"' EXIT

fail() {
    echo "${BASH_SOURCE[-1]}:${BASH_LINENO[-2]}: $*" >&2
    exit 1
}

skip() {
    echo "skipped: $*"
    exit 77
}

# check_equal FOUND EXPECTED
check_equal() {
    [[ $1 == "$2" ]] || fail $'found:\n'"$1"$'\nexpected:\n'"$2"
}

# check_contains FOUND PART
check_contains() {
    [[ $1 == *"$2"* ]] || fail "\"$2\" is not in:"$'\n'"$1"
}

# Runs a command that may fail, for $TEST_TIMEOUT seconds at most, and sets $status, $out and $err.
# shellcheck disable=SC2034
run() {
    status=0
    out=$(timeout "${TEST_TIMEOUT:-60}" "$@" 2>"$scratch/.err") || status=$?
    err=$(<"$scratch/.err")
}

# check_planted_bug REGEX: a sanitizer, if there is one, has reported a bug that is there on purpose.
# The reports that match then do not fail the test; see sanitized.sh.
check_planted_bug() {
    [[ -n ${SANITIZER_REPORTS:-} ]] || return 0
    local reports
    mapfile -t reports < <(grep -rlE "$1" "$SANITIZER_REPORTS")
    ((${#reports[@]} > 0)) || fail "no sanitizer reported $1"
    rm "${reports[@]}"
}
