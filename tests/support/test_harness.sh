# shellcheck shell=bash
# The harness reports each way in which a test can go wrong.
source tests/support/script.sh

faulty=$BUILD_DIR/tests/support/programs/faulty

# check_fails TEST MESSAGE
check_fails() {
    run "$faulty" "$1"
    check_equal "$status" 1
    check_contains "$err" "$2"
}

check_fails wrong_number "faulty.c:11: 1 + 1 is 2, not 3"
check_contains "$err" "a clue"
check_fails fails_on_a_thread "argument != NULL is false"
check_fails fails_in_a_child "in the child"
check_fails crashes "the test died"
check_fails exits_early "status 0 before its end"
run env TEST_TIMEOUT=1 "$faulty" hangs
check_equal "$status" 1
check_contains "$err" "the test hung"

TEST_SEED=7 check_fails prints_a_random_number "TEST_SEED=7"
first=$err
TEST_SEED=7 check_fails prints_a_random_number "drew"
check_equal "$err" "$first"

run "$faulty" 'reads_*' skips
check_equal "$status" 0
check_contains "$out" "SKIPPED ] skips"
run "$faulty" no_such_test
check_equal "$status" 2

# A sanitizer's report fails a test, even if the test pays no heed to the program that it is about.
[[ -n $SANITIZE ]] || exit 0
for bug in race:thread freed:address overflow:undefined; do
    [[ $SANITIZE == *${bug#*:}* ]] || continue
    # shellcheck disable=SC2016
    run bash tests/support/sanitized.sh sh -c '"$@" 2>/dev/null; true' - \
        "$BUILD_DIR/tests/runtime/programs/checked_by_tools" "${bug%:*}"
    check_equal "$status" 1
    check_contains "$err" "A sanitizer reported"
done
