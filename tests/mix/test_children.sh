#!/usr/bin/env bash
# An Erlang VM that is not distributed starts programs as its children, and calls them.
source tests/erlang/cluster.sh
ulimit -c 0
export BUILD_DIR
"$otp_bin/erlc" -o "$scratch" tests/erlang/suite.erl tests/mix/children.erl elixir/src/*.erl
timeout 500 "$erl" -noinput -pa "$scratch" -s suite main children

# The socket takes no connection from another user.
if ((EUID == 0)) && command -v setpriv >/dev/null; then
    chmod 755 "$scratch"
    install -m 755 "$BUILD_DIR/tests/mix/programs/child" "$scratch/child"
    printf '#!/bin/sh\nexec setpriv --reuid=65534 %q "$@"\n' "$scratch/child" >"$scratch/stranger"
    chmod +x "$scratch/stranger"
    run "$erl" -noinput -pa "$scratch" -eval "
        io:put_chars(children:refusal(#{executable => \"$scratch/stranger\"})), halt()."
    check_contains "$out" "cannot reach the VM"
fi

# A program that is stuck in a loop still ends when its VM is killed.
coproc vm {
    exec "$erl" -noinput -pa "$scratch" -eval \
        'io:format("~b~n", [children:begin_call(children:start(), spin)]), receive after infinity -> ok end.'
}
read -r -t 60 -u "${vm[0]}" program
[[ -e /proc/$program/exe ]] || fail "there is no program $program"
# shellcheck disable=SC2154
victim=$vm_PID
kill -KILL "$victim"
wait "$victim" 2>/dev/null || true
for ((deadline = SECONDS + 60; SECONDS < deadline; )); do
    [[ -e /proc/$program/exe ]] || exit 0
    sleep 0.05
done
kill -KILL "$program"
fail "the program outlived its VM"
