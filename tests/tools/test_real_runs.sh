#!/usr/bin/env bash
# What the logs of real runs hold, and what `stats` makes of them. The runs are programs/troubled.c.
source tests/support/script.sh
PATH=$BUILD_DIR/bin:$PATH
cd "$scratch"

# play SCENE KINDS [PES]: sets $findings, on one line.
play() {
    rm -f ./*.rklog
    ROOKERY_TELEMETRY=$2 ROOKERY_PES=${3:-1} run "$BUILD_DIR/tests/tools/programs/troubled" "$1"
    run rookery stats ./*.rklog
    findings=$(sed -n '/^Findings/,/^Busiest/p' <<<"$out" | tr -s '\n ' ' ')
}

count() {
    rookery dump --kind "$1" ./*.rklog | grep -c -- "${2:-}" || true
}

# Workers that are killed on purpose keep their events, end their logs, and are no finding.
for kinds in user all; do
    play isolate $kinds
    check_equal "$(count user_instant):$err" 8:
    [[ $findings != *died* && $findings != *abnormally* ]] || fail "$findings"
done
play late none
check_equal "$(count user_instant):$err" 1:
play frozen user
check_equal "$(count runtime_pe_end 'signal=9 asked=yes')" 1

for kinds in gc all; do
    play deaths $kinds 2
    check_contains "$findings" "!! PE 1 died at"
    check_contains "$findings" "It was ended by signal 9"
    check_contains "$findings" "!! PE 2 died at"
    check_contains "$findings" "It was ended by signal 15"
done

for pes in 1 2; do
    play ports signal $pes
    check_equal "$(count signal_put 'counter.* bytes=24 stream=yes')" 1000
    check_equal "$(count signal_take stream=yes)" 1000
    check_equal "$(count signal_put stream=no) $(count signal_take stream=no)" "1 1"
    check_equal "$(rookery trace ./*.rklog - | grep -c '"name":"message"')" $((2 * 1001))
done

play restarts process
check_contains "$findings" "1 process ended abnormally The commonest reason was corrupt, first seen"
check_contains "$findings" "Supervisors made 2 restarts."
crashed=$(rookery dump --kind process_exit ./*.rklog | grep corrupt | grep -o '<[0-9.]*>')
check_equal "$(count process_restart "(cache) old=$crashed")" 1

play stuck all
check_contains "$findings" "!! Deadlock: every process was waiting"
[[ $findings != *"mostly waits"* ]] || fail "$findings"
