# shellcheck shell=bash
# A private cluster, and what the tests of rookery-nif share.
source tests/erlang/cluster.sh

[[ -x $BUILD_DIR/bin/rookery-nif ]] || skip "rookery-nif is not built"

otp_include=$(dirname "$(realpath "$erl")")/../usr/include

# build_library OUTPUT SOURCE... compiles against the header of the Erlang that is being tested.
build_library() {
    "$CC" -shared -fPIC -Wall -I"$otp_include" -o "$@"
}

# run_suites MODULE... runs the tests of each tests/nif/MODULE.erl on a node.
run_suites() {
    local module
    for module in "$@"; do
        timeout 500 "$erl" -noinput -pa "$scratch" -sname tester@localhost -s suite main "$module"
    done
}
