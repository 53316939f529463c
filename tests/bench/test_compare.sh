# shellcheck shell=bash
# bench/compare's arithmetic and verdicts, with stand-ins for the programs that it runs.
source tests/support/script.sh

# Each stand-in prints the next of the readings that were queued for it.
cat >"$scratch/ours" <<'END'
#!/usr/bin/env bash
[[ $1 != --list ]] || exec echo hop rate sum crash
read -r value unit checksum <"$0.queue" || exit 1
sed -i 1d "$0.queue"
echo "{\"version\":\"1\",\"value\":$value,\"unit\":\"$unit\",\"checksum\":$checksum}"
END
chmod +x "$scratch/ours"
cp "$scratch/ours" "$scratch/theirs"
printf '%s\t1\tmock\t%s\t%s\n' hop hop 4 rate rate 2 sum sum 1 crash crash 1 absent absent 1 \
    >"$scratch/targets"

# compare OUR_READINGS THEIR_READINGS ARGUMENT...
compare() {
    printf '%b' "$1" >"$scratch/ours.queue"
    printf '%b' "$2" >"$scratch/theirs.queue"
    run bench/compare --markdown --bench "$scratch/ours" --peers "$scratch/theirs" \
        --targets "$scratch/targets" "${@:3}"
}

# The median of the ratios is 5, whereas the ratio of the medians is 3.
compare '10 ns/hop 1\n20 ns/hop 1\n40 ns/hop 1\n' '50 ns/hop 1\n60 ns/hop 1\n400 ns/hop 1\n' hop absent
check_equal "$status" 0
check_contains "$out" '| hop | 1 | ns/hop | 20.0 | mock | 60.0 | 5.00 | 3.00-10.0 | 4 | met |'
check_contains "$out" '| not in this build |'
check_contains "$out" '1 of 2 targets met, 0 missed.'

compare '100 MB/s 1\n' '400 MB/s 1\n' --runs 1 --strict rate
check_equal "$status" 1
check_contains "$out" '| 0.250 | 0.250-0.250 | 2 | missed |'

# A row with no target counts in the mean, and one of unequal work does not.
printf 'hop\t2\tmock\thop\t-\nhop\t3\tmock\thop\t1\tunequal\nhop\t4\tsingle\thop\t0.9\n' >>"$scratch/targets"
compare '1 ns 1\n1 ns 1\n1 ns 1\n4 ns 1\n2 ns 1\n' '8 ns 1\n2 ns 1\n500 ns 1\n' --runs 1 hop
check_contains "$out" '| hop | 2 | ns | 1.00 | mock | 2.00 | 2.00 | 2.00-2.00 |  |  |'
check_contains "$out" '| mock | 2 | 4.00 | 2.00, hop (2) |'
check_contains "$out" '| single | 2.00 | 0.500 | 0.500-0.500 | 0.9 | missed |'
check_contains "$out" '2 of 3 targets met, 1 missed.'

compare '1 s 7\n' '2 s 8\n' --runs 1 sum crash
check_equal "$status" 1
check_contains "$err" 'sum: mock did other work'
check_contains "$err" 'crash 1 ended with status 1'

compare '' '' typo
check_contains "$err" 'has no row for: typo'

# The manual's chart shows the manual's table.
check_equal "$(bench/chart <docs/performance.md)" "$(<docs/images/speed.svg)"
run bench/chart </dev/null
check_contains "$status $err" '1 chart: standard input has no row'
