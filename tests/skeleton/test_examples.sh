# shellcheck shell=bash
# The parallel examples print their answers and nothing else, wherever they run.
source tests/pe/launch.sh

examples=$BUILD_DIR/examples

# check_answer ANSWER EXAMPLE ARGUMENT...
check_answer() {
    on_every_transport "$examples/$2" "${@:3}"
    check_equal "$out" "$1"
    run_local 32 "$examples/$2" "${@:3}"
    check_ran "$1"
    check_equal "$err" ""
}

product() {
    awk -v n="$1" 'BEGIN {
        for (i = 0; i < n; i++)
            for (j = 0; j < n; j++) {
                for (sum = k = 0; k < n; k++)
                    sum += (i + 2 * k) * (k - j)
                printf "%d%s", sum, j + 1 < n ? " " : "\n"
            }
    }'
}

check_answer 1216588 sumeuler 2000
check_answer 14200 queens 12
check_answer 104729 primes 10000
check_answer "$(product 37)" matmul 37 5

while read -r answer example arguments; do
    # shellcheck disable=SC2086
    run "$examples/$example" $arguments
    check_ran "$answer"
done <<'END'
0 sumeuler 0
1 sumeuler 1
1 queens 1
0 queens 3
92 queens 8
2 primes 1
0 matmul 1
0 matmul 1 1
END

for example in sumeuler queens primes matmul; do
    run_local 2 "$examples/$example"
    check_equal "$status $out" "2 "
    check_contains "$err" "usage: $example N"
    for bad in "" -1 12x 1.5 99999999999999999999; do
        run "$examples/$example" "$bad"
        check_equal "$status $out" "2 "
        check_contains "$err" "N must be a whole number from"
    done
done
run "$examples/matmul" 3 0
check_contains "$err" "SIDE must be a whole number from 1 to 64"

# The comparison with plain C runs, and both sides agree. Its figures are not looked at.
run bench/speedup --build "$BUILD_DIR" --runs 1 --sumeuler 100 --queens 6
check_equal "$status" 0
check_contains "$out" "queens 6: plain C"

# Collection ends the pipeline, whatever the compiler leaves on the stack: primes fails otherwise.
"$CC" -O0 ${SANITIZE:+"-fsanitize=$SANITIZE"} -Iinclude examples/primes.c -L"$BUILD_DIR/lib" \
    -Wl,-rpath,"$BUILD_DIR/lib" -lrookery -o "$scratch/primes"
for pes in 1 3; do
    run_local "$pes" "$scratch/primes" 100
    check_ran 541
done
