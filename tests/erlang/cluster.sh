# shellcheck shell=bash
# A private cluster for a script test: its own EPMD on a free loopback port, its own home folder and
# cookie, and no DNS. $ERL names the `erl` to test with; by default it is the one on the path.
source tests/support/script.sh

erl=$(command -v "${ERL:-erl}") || skip "Erlang is not installed"
otp_bin=$(dirname "$erl")

free_port() {
    python3 -c 'import socket
with socket.socket() as s:
    s.bind(("127.0.0.1", 0))
    print(s.getsockname()[1])'
}

unset ROOKERY_COOKIE ROOKERY_TICKTIME XDG_CONFIG_HOME ERL_FLAGS ERL_AFLAGS ERL_ZFLAGS ERL_LIBS
export HOME=$scratch ERL_INETRC=$scratch/inetrc ERL_EPMD_ADDRESS=127.0.0.1 ERL_CRASH_DUMP_SECONDS=0
echo '{lookup, [file]}. {host, {127,0,0,1}, ["localhost"]}.' >"$ERL_INETRC"
(umask 077 && od -An -N16 -tx8 /dev/urandom | tr -d ' ' >"$HOME/.erlang.cookie")

# Every VM that the test starts gets these, so each stays on loopback and spins on no CPU.
export ERL_AFLAGS="+S 1:1 +SDcpu 1:1 +SDio 1 +sbwt none +sbwtdcpu none +sbwtdio none \
-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"

# Another program may take the port before EPMD does, so it has a few tries.
start_epmd() {
    local try
    for try in 1 2 3 4 5; do
        ERL_EPMD_PORT=$(free_port)
        export ERL_EPMD_PORT
        "$otp_bin/epmd" -d -d 2>"$scratch/epmd.log" &
        epmd=$!
        while kill -0 "$epmd" 2>/dev/null; do
            grep -q "entering the main" "$scratch/epmd.log" && return
            sleep 0.02
        done
    done
    fail "EPMD did not start in $try tries: $(<"$scratch/epmd.log")"
}
trap 'kill "${epmd:-}" 2>/dev/null; rm -rf "$scratch"' EXIT
start_epmd

# run_suite MODULE [ERL_ARGUMENT...] runs the tests of tests/erlang/MODULE.erl on a node.
run_suite() {
    local module=$1
    shift
    "$otp_bin/erlc" -o "$scratch" tests/erlang/suite.erl "tests/erlang/$module.erl"
    timeout 500 "$erl" -noinput -pa "$scratch" -sname tester@localhost "$@" -s suite main "$module"
}
