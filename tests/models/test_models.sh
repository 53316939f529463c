#!/usr/bin/env bash
# Each model in src/ holds in every interleaving, and fails without any one of its guards: the NO_
# switches that its head comment lists. Arguments name the models to check; the default is all.
source tests/support/script.sh

command -v spin >/dev/null || skip "spin is not installed"

# verify MODEL [SWITCH] searches all the states, and leaves the verifier's report in $out.
verify() {
    run env -C "$scratch" spin -a "-E-I$SOURCE_DIR/src" ${2:+"-D$2"} "$SOURCE_DIR/$1"
    [[ $status == 0 && $out != *[Ee]rror* ]] || fail "$*: $out $err"
    run env -C "$scratch" "$CC" -w -DSAFETY -DNOFAIR -DNOBOUNDCHECK -o pan pan.c
    [[ $status == 0 ]] || fail "$*: $err"
    run env -C "$scratch" ./pan -n -w20
    [[ $out != *"depth too small"* ]] || fail "$*: the search was cut short"
}

(($# > 0)) || mapfile -t models < <(grep -rl --include='*.pml' '^ \* Guards:' src)
for model in "$@" "${models[@]}"; do
    verify "$model"
    [[ $out == *"errors: 0"* && $out != *"Search not completed"* ]] || fail "$model: $out"
    echo "$model holds in$(sed -n 's/ *\( [0-9]* states\), stored.*/\1/p' <<<"$out")"

    mapfile -t guards < <(sed -n 's/^ \*   \(NO_[A-Z_]*\) .*/\1/p' "$model")
    ((${#guards[@]} > 0)) || fail "$model lists no guard"
    for guard in "${guards[@]}"; do
        verify "$model" "$guard"
        fault=$(grep -o -m1 '^pan:1: \(assertion violated\|invalid end state\)' <<<"$out") ||
            fail "$model holds even with $guard: $out"
        echo "    $guard: ${fault#pan:1: }"
    done
done
