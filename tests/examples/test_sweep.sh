#!/usr/bin/env bash
# The sweep runs each combination, tries failures again, and leaves no command behind.
# shellcheck disable=SC2016 # the commands are expanded by the shell that the sweep starts
source tests/support/script.sh
sweep=$BUILD_DIR/examples/sweep
cd "$scratch"

for setting in ROOKERY_PES=1 ROOKERY_PES=2 ROOKERY_STRESS=1; do
    run env $setting "$sweep" width=2,3 height=10,20 'echo $((width * height))'
    check_equal "$status" 0
    check_equal "$out" $'width,height,status,output\n2,10,ok,20\n2,20,ok,40\n3,10,ok,30\n3,20,ok,60'
done

run "$sweep" 'word=a b,,"' 'printf "%s\n" "$word" "x,y"'
check_equal "$out" $'word,status,output\na b,ok,"a b\nx,y"\n,ok,"\nx,y"\n"""",ok,"""\nx,y"'

# Each fails until it has been tried `needed` times.
run "$sweep" --retries 2 needed=1,3,4 'echo >>"$needed"; [ "$(wc -l <"$needed")" -ge "$needed" ] || exit 7'
check_equal "$status" 1
check_equal "$out" $'needed,status,output\n1,ok,\n3,ok,\n4,"{status,7}",'
check_equal "$(cat 1 3 4 | wc -l)" 7
check_contains "$err" "2 succeeded, 1 failed, 4 retries"

check_ended() {
    local pid
    while read -r pid; do
        ! kill -0 "$pid" 2>/dev/null || fail "the command $pid is still running"
    done <"$1"
}

run "$sweep" --timeout 1 n=1 'echo $$ >>hung; exec sleep 100'
check_equal "$out" $'n,status,output\n1,timeout,'
[[ ! -e hung ]] || check_ended hung

mkfifo started
"$sweep" n=1 'echo $$ >started; exec sleep 100' >/dev/null &
sweeping=$!
cat started >interrupted
kill -TERM $sweeping
wait $sweeping && status=0 || status=$?
check_equal "$status" 143
check_ended interrupted

run "$sweep" n=1 'exec yes'
check_contains "$out" too_much_output

for arguments in '' 'true' 'n true' '1n=2 true' '--retries x n=1 true' '--fast n=1 true'; do
    # shellcheck disable=SC2086
    run "$sweep" $arguments
    check_equal "$status $out" "2 "
done
