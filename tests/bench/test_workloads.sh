# shellcheck shell=bash
# The quick workloads print the checksums that bench/peers/README.md gives. Nothing here is timed.
source tests/support/script.sh

bench=$BUILD_DIR/bin/rookery-bench

run "$bench" no_such_workload
check_equal "$status" 2
check_contains "$err" '"no_such_workload"'
run "$bench" ring 0
check_equal "$status" 2

while read -r workload threads unit checksum; do
    # Their sizes are fixed. `idle` measures memory, and ThreadSanitizer has time for only a few.
    [[ -z $SANITIZE || $workload != idle ]] || continue
    [[ $SANITIZE != *thread* || $workload =~ ^(fanin_1k|select|queued_1m|tiny_divide)$ ]] || continue
    run "$bench" "$workload" "$threads"
    check_equal "$status" 0
    check_contains "$out" "\"workload\":\"$workload\",\"threads\":$threads,"
    check_contains "$out" "\"unit\":\"$unit\",\"checksum\":$checksum,"
    python3 -m json.tool <<<"$out" >/dev/null
done <<'END'
ring 2 ns/hop 181
deep_10k 2 ns/hop 22505281112
pingpong 2 ns/roundtrip 2000001000000
fanin 2 ns/msg 125002000000
fanin_on_heap 2 ns/msg 125002000000
fanin_1k 2 ns/msg 1804928000
select 1 ns/receive 200010000
bndbuffer 2 ns/item 4500300000
banking 2 ns/transfer 525814058
queued_1m 1 ns/msg 500000500000
spawn 2 ns/process 499999500000
spawn_serial 1 ns/process 500000500000
idle 1 bytes/process 1000000
blocking_announced 2 calls/s 51200
timers 1 ns/pair 1000000
echo 1 roundtrips/s 20000100000
scale_spawn 3 ops/s 6
scale_sockets 2 ops/s 3
table 2 ns/op 89969363649
trees 1 s 68332206
quicksort 2 ns/element 377082677
tiny_job 2 ns/item 2000001000000
tiny_divide 2 ns/item 2000001000000
event 1 ns 20000000
END
