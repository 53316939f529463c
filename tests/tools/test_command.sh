# shellcheck shell=bash
# The command line, output files, and the log that every release must read.
source tests/support/script.sh

PATH=$BUILD_DIR/bin:$PATH
fixture=$SOURCE_DIR/tests/tools/version1
cd "$scratch"
cp "$fixture.rklog" run.rklog

# The fixture is never made again. A later release may add fields, so only the old ones are compared.
run rookery dump run.rklog
check_equal "$status$err" 0
check_equal "$(wc -l <<<"$out")" "$(wc -l <"$fixture.txt")"
while IFS= read -r found && IFS= read -r expected <&3; do
    check_equal "${found:0:${#expected}}" "$expected"
done <<<"$out" 3<"$fixture.txt"

verbs=$(rookery --help | sed -n '/^Verbs:/,/^$/s/^  \([a-z]*\) .*/\1/p')
check_contains "$verbs" replay
for verb in $verbs; do
    run rookery "$verb" --help
    check_equal "$status" 0
    check_contains "${out#*Example:}" "rookery $verb"
    check_equal "$(rookery help "$verb")" "$out"
    grep -q "^\.SS $verb\b" "$SOURCE_DIR/tools/rookery/rookery.1" || fail "the manual lacks $verb"
done

while IFS='|' read -r arguments complaint; do
    read -ra words <<<"$arguments"
    run rookery "${words[@]}"
    check_equal "$status$out" 2
    check_contains "$err" "$complaint"
done <<'END'
|Usage: rookery VERB
dmup run.rklog|there is no verb "dmup"
dump|dump takes LOG...
sql run.rklog|sql takes LOG... OUT.db
dump --yaml run.rklog|there is no option --yaml
dump -x run.rklog|there is no option -x
dump run.rklog --from|--from needs a value
dump --to soon run.rklog|--to takes a time such as 1.5s or 200ms, not "soon"
dump --from 2s --to 1s run.rklog|--from is later than --to
stats --top 1.5 run.rklog|--top takes a whole number
replay --min-size 1M,,2M run.rklog|--min-size takes a whole number
END

# Forgetting the output costs no log.
cp run.rklog other.rklog
run rookery trace run.rklog other.rklog
check_equal "$status" 1
check_contains "$err" "other.rklog is a log, and would be overwritten"
cmp run.rklog other.rklog

# A failed write is reported, and leaves the old file and nothing else.
echo old >out.json
run bash -c 'trap "" XFSZ; ulimit -f 1; rookery trace run.rklog out.json'
check_equal "$status" 1
check_contains "$err" "cannot write out.json: File too large"
check_equal "$(cat out.json*)" old
run bash -c 'rookery dump run.rklog >/dev/full'
check_equal "$status" 1
check_contains "$err" "No space left on device"
