#!/usr/bin/env bash
# Whoever looks only after a program has hung is told why: by `stats`, live or from a recording.
source tests/support/script.sh
PATH=$BUILD_DIR/bin:$PATH
cd "$scratch"
programs=()
trap 'kill -KILL "${programs[@]}" 2>/dev/null || true; rm -rf "$scratch"' EXIT

eventually() {
    local deadline=$((SECONDS + 60))
    until "$@"; do
        ((SECONDS < deadline)) || fail "never: $*"$'\n'"${findings:-}"
        sleep 0.05
    done
}

# start NAME SETTING...
start() {
    env "${@:2}" "$BUILD_DIR/tests/tools/programs/troubled" hung >"$1.out" 2>"$1.err" &
    programs+=($!)
}

read_findings() {
    findings=$(rookery stats "$@" | sed -n '/^Findings/,/^Busiest/p' | tr -s '\n ' ' ')
}

has_all_three() {
    read_findings "$@"
    [[ $findings != *"mostly waits"* ]] || fail "$findings"
    [[ $findings =~ Deadlock:\ (accounts|ledger)\ [^\ ]*\ and\ (accounts|ledger) &&
        $findings == *"mailbox of hoarder"*"50,000 messages"* &&
        $findings =~ spinner\ [^\ ]*\ ran\ for ]]
}

# --to counts from the program's start, so this looks for a little longer each time.
has_all_three_live() {
    has_all_three --to $((SECONDS + 1))s "$1"
}

start plain
start recorded ROOKERY_TELEMETRY_RECORDER=256K ROOKERY_TELEMETRY_SIGNAL=USR2
start logged ROOKERY_TELEMETRY=runtime ROOKERY_TELEMETRY_FILE=file.rklog
for name in plain recorded logged; do
    eventually grep -q hung $name.out
done

kill -USR2 "${programs[1]}"
eventually grep -q 'the last moments are in' recorded.err
check_equal "$(rookery dump --kind signal_send rookery.rklog)" ""
has_all_three rookery.rklog || fail "$findings"
check_contains "$(rookery dump --pid hoarder --kind snapshot_process rookery.rklog | head -n 1)" \
    "state=waiting cause=sleep"

if [[ -z $SANITIZE ]]; then # which would take the signal for itself
    rm rookery.rklog
    kill -SEGV "${programs[1]}"
    wait "${programs[1]}" 2>/dev/null || true
    has_all_three rookery.rklog || fail "$findings"
    check_contains "$findings" "The program crashed"
fi

eventually has_all_three_live "${programs[0]}"

# With no snapshot, the runtime's own search finds the cycle.
has_cycle() {
    read_findings file.rklog 2>/dev/null
    [[ $findings == *"Deadlock: "*" wait for each other"* ]]
}
eventually has_cycle

kill "${programs[0]}" "${programs[2]}"
wait "${programs[0]}" "${programs[2]}"
