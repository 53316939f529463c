#!/usr/bin/env bash
# OTP's clients in C, erl_call and the ei library, use examples/kv_node.
source tests/erlang/cluster.sh

root=$("$erl" -noinput -eval 'io:put_chars(code:root_dir()), halt().')
[[ -e $root/usr/include/ei.h ]] || skip "Erlang's ei library is not installed"
cookie=$(<"$HOME/.erlang.cookie")

coproc node { ROOKERY_STOP_ON_EOF=1 "$BUILD_DIR/examples/kv_node" kv@localhost; }
read -r -t 60 -u "${node[0]}" line
check_equal "$line" ready

for flags in "-R" "-h caller" "-h caller -fetch_stdout"; do
    # shellcheck disable=SC2086
    run "$root/bin/erl_call" -c "$cookie" -sname kv@localhost $flags -a 'kv sum [[1, 2]]'
    check_equal "$status:$out" 0:3
done

"$CC" -I"$root/usr/include" tests/erlang/ei/client.c -L"$root/usr/lib" -lei -pthread -o "$scratch/client"
run "$scratch/client" kv@localhost "$cookie"
check_equal "$status:$out" "0:1001
{badrpc, {'EXIT', {undef, [{kv, absent, [[1000, 2]], []}]}}}
1003"
