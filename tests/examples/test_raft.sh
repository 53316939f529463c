#!/usr/bin/env bash
# Raft passes under seeds, each planted bug is found, and three real nodes outlive a kill.
source tests/support/script.sh

raft=$BUILD_DIR/examples/raft
explore=("$BUILD_DIR/bin/rookery" explore --timeout 60s --shrink 0s)

seeds=20
mapfile -t bugs < <("$raft" --list-bugs)
check_equal "${#bugs[@]}" 4
[[ -z $SANITIZE ]] || seeds=3 bugs=(unsynced-log)
run "${explore[@]}" --seeds $seeds --repeat -- "$raft"
check_equal "$status $(tail -n 1 <<<"$out")$err" "0 Seeds 1 to $seeds pass, and repeat."
for bug in "${bugs[@]}"; do
    run "${explore[@]}" --seeds 500 -- "$raft" --bug "$bug"
    [[ $status == 1 && $err =~ two_leaders_in_term|lost_entry|no_progress ]] || fail "$bug: $out $err"
done
run "$raft" --bug absent
check_equal "$status" 2

# The nodes have addresses of their own on the loopback, so their port is free.
net=127.$((RANDOM % 250 + 1)).$((RANDOM % 250))
nodes=("$net.1:17000" "$net.2:17000" "$net.3:17000")
pids=()
trap 'kill "${pids[@]}" 2>/dev/null; wait; rm -rf "$scratch"' EXIT
start() {
    mkdir -p "$scratch/$1"
    "$raft" node "$1" "$scratch/$1" "${nodes[@]}" &
    pids[$1]=$!
}
values_on() {
    "$raft" read "${nodes[$1]}" 2>/dev/null | awk '!seen[$2]++ { print $2 }' | xargs
}

for id in 0 1 2; do
    start $id
done
for id in 0 1 2; do # so that the leader is killed, whichever it is
    "$raft" append "before$id" "${nodes[@]}" >/dev/null
    kill -KILL "${pids[id]}"
    wait "${pids[id]}" 2>/dev/null || true
    "$raft" append "without$id" "${nodes[@]}" >/dev/null
    start $id
done
for id in 0 1 2; do
    until [[ $(values_on $id) == "before0 without0 before1 without1 before2 without2" ]]; do
        ((SECONDS < 300)) || fail "node $id has $(values_on $id)"
        sleep 0.05
    done
done
