# shellcheck shell=bash
# The bare library has no event code, and the same programs link with it.
source tests/support/script.sh

lib=$BUILD_DIR/lib
machinery='rk__(emit|record_slow|telemetry_mask|meter_sample|writer_round|schema|clock_mark_now)$'

# Defined or merely wanted: either would be event code.
check_equal "$(nm "$lib/librookery.a" | grep -Eo "$machinery" | sort -u | wc -l)" 7
check_equal "$(nm "$lib/librookery-bare.a" | grep -E "$machinery" || true)" ""
check_equal "$(strings "$lib/librookery-bare.so" | grep -c 'gc_begin.*pid' || true)" 0

exports() {
    nm -D --defined-only "$1" | awk '$3 ~ /^rk_/ { print $3 }'
}
check_equal "$(exports "$lib/librookery-bare.so")" "$(exports "$lib/librookery.so")"
check_equal "$(exports "$lib/librookery-checked.so")" "$(exports "$lib/librookery.so")"

# The manual's example.
# shellcheck disable=SC2016
sed -n '/^```c$/,/^```$/{/^```/!p}' docs/telemetry.md >"$scratch/example.c"
cd "$scratch"
for variety in rookery-bare rookery; do
    "$CC" ${SANITIZE:+-fsanitize="$SANITIZE"} -I"$SOURCE_DIR/include" example.c -o "$variety" \
        "$lib/lib$variety.a" -pthread -lm -ldl
done
run env ROOKERY_TELEMETRY=all ./rookery-bare
check_equal "$status $out" "0 0"
check_contains "$err" "the bare library cannot record"
[[ ! -e rookery.rklog ]] || fail "the bare library wrote a log"
run env ROOKERY_TELEMETRY=user ./rookery
check_equal "$status $out" "0 200"
run "$BUILD_DIR/bin/rookery" dump --kind user_counter rookery.rklog
check_contains "$out" '(importer) name="left" value=0'
