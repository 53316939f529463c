#!/usr/bin/env bash
# `rookery top` in a terminal of tmux, watching programs/watched.c.
source tests/support/script.sh
command -v tmux >/dev/null || skip "tmux is not installed"
rookery=$BUILD_DIR/bin/rookery
export LC_ALL=C.UTF-8 XDG_RUNTIME_DIR=$scratch
cd "$scratch"

terminal() {
    tmux -u -f /dev/null -S "$scratch/tmux" "$@"
}

clean_up() {
    touch stop
    [[ -z ${stopped:-} ]] || kill -CONT "$stopped"
    terminal kill-server 2>/dev/null || true
    wait
    rm -rf "$scratch"
}
trap clean_up EXIT

eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || fail "never: $*"$'\n'"${screen:-}"
        sleep 0.05
    done
}

# Whether the screen matches a regular expression, in which `;` stands for the end of a line.
shows() {
    screen=$(terminal capture-pane -p)
    [[ "${screen//$'\n'/;};" =~ $1 ]]
}

# press KEY... REGEX
press() {
    terminal send-keys "${@:1:$#-1}"
    eventually shows "${*: -1}"
}

# Runs top in a new terminal, and then shows its status and whether it restored the terminal.
start_top() {
    cat >session <<'END'
before=$(stty -g)
trap : INT
bash -c 'echo $$ >top.pid; exec "$@"' - "$@"
echo "status $? $([[ $(stty -g) == "$before" ]] && echo restored)"
read -r -t 120
END
    terminal respawn-pane -k bash session "$rookery" top --interval 100ms "$@"
}

run "$rookery" top
check_contains "$status:$err" "1:rookery: top needs a terminal"
run "$rookery" top --sort colour
check_contains "$status:$err" '2:rookery: --sort: there is no column "colour"'

terminal new-session -d -x 150 -y 24 sleep 120
start_top
eventually shows 'no running program has a tether.*status 1'
"$BUILD_DIR/tests/tools/programs/forge_scene" dialogue file.rklog
start_top file.rklog
eventually shows 'file.rklog is a file.*status 1'

ROOKERY_TELEMETRY_TETHER=on "$BUILD_DIR/tests/tools/programs/watched" &
program=$!
has_tether() { [[ -n $(find . -name "$program.sock") ]]; }
eventually has_tether

# It finds the program, and processes that were there before it came.
first='HEAP[v^]? *;<[0-9.]+> +'
start_top --sort mailbox
eventually shows "^watched +pid $program.*Processes 67 .*MAILBOXv +${first}backlog +sleep[^;]* 50,000 "
check_contains "$screen" '1+runtime 2-gc 3-process 4-schedule 5-signal'
[[ $screen != *' ? '*' ? '* ]] || fail "a state is unknown: $screen"

# Samples find who computes, after a hand-off too.
touch spin
press c "CPUv.*${first}spinner +running +[1-9][0-9]+%"
rm spin

# Sorting, scrolling and the views. A column's key turns on the kind that it needs.
press i "5\+signal.*INv.*${first}reader"
press Right "OUTv.*${first}ticker"
press p 'PID\^.*q quit'
grep -o '^<[0-9.]*' <<<"$screen" | sort --check --version-sort
press l "LABEL\^.*${first}.x1b"
press NPage NPage NPage NPage 'wide[^;]*; Processes'
press Tab a 'ALIVEv[^;]*;idler +60 '
press Tab 'Nothing stands out|Try:'
press '?' 'switch a kind of event'

# Control characters are spelled out, and wide ones keep the columns straight.
press '?' l "LABEL\^.*${first}.x1b.*q quit"
check_contains "$screen" '\x1b]2;owned\x07\x1b[2J\x0d\x0a\xff%s'
[[ $(terminal display -p '#{pane_title}') != owned ]] || fail "a label set the terminal's title"
press r "LABELv.*${first}日本-wide( +)[^;]*;<[0-9.]+> +ticker( +)"
check_equal $((9 + ${#BASH_REMATCH[1]})) $((6 + ${#BASH_REMATCH[2]}))

# The kinds on the screen are those that the program reports.
press 4 5 '4\+schedule 5-signal.*REDS +WAIT +RUNS +MAILBOX.*ticker +(sleep|runn)'
press 3 5 7 '3\+process 4\+schedule 5\+signal 6-object 7\+user'

for size in '20 3' '1 1' '200 60' '44 12'; do
    terminal resize-window -x "${size% *}" -y "${size#* }"
    sleep 0.15
done
eventually shows ';PID +LABELv +CPU;.*;<[0-9.]+> +ticker +[0-9.]+%;'
terminal resize-window -x 150 -y 24
press Space 'frozen.*HEAP.*q quit'
before=$screen
sleep 0.3
shows frozen
check_equal "$screen" "$before"

# A reader that falls behind costs the program nothing but events, and a snapshot mends the gap.
stopped=$(<top.pid)
kill -STOP "$stopped"
touch flood
eventually test ! -e flood
kill -CONT "$stopped"
stopped=
press Space m "[0-9,]+ events dropped.*Processes 7 .*MAILBOXv +${first}backlog"

press C-c 'status 0 restored'
touch stop
wait "$program"
rm stop

# The PEs of a program are one program, whether it has tethers or is named by its process id.
for tether in on off; do
    ROOKERY_PES=4 ROOKERY_TELEMETRY_TETHER=$tether "$BUILD_DIR/tests/tools/programs/watched" &
    program=$!
    has_four() { [[ $("$rookery" stats --to 1ns "$program" 2>&1) == *"from 4 logs"* ]]; }
    eventually has_four
    if [[ $tether == on ]]; then start_top; else start_top "$program"; fi
    eventually shows '^watched +4 PEs.*hoarder|^watched +4 PEs.*idler'
    touch stop
    wait "$program"
    rm stop
    eventually shows '^watched +has ended'
    press q 'status 0 restored'
done
