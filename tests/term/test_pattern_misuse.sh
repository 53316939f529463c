#!/usr/bin/env bash
# What patterns refuse at compile time, and that their proper use draws no warning, in C and C++.
source tests/support/script.sh

# compile LANGUAGE STATEMENTS [FLAG...]
compile() {
    local compiler=("$CC" -x c -std=c17)
    [[ $1 == c ]] || compiler=("$CXX" -x c++ -std=c++17)
    cat >"$scratch/use" <<END
#include <rookery.h>
long use(rk_proc *self, rk_term term, char *text) {
    long n;
    $2;
    return rk_match(self, term, "{%, %}", &n, RK_AS_TEXT(text)) ? n : 0;
}
END
    run "${compiler[@]}" -Iinclude "${@:3}" -c "$scratch/use" -o "$scratch/use.o"
}

# refused STATEMENT [MESSAGE]
refused() {
    compile "$language" "$1" -fsyntax-only
    [[ $status != 0 ]] || fail "this compiled as $language: $1"
    check_contains "$err" "${2:-error}"
}

proper='
    rk_send(self, term, rk_make(self, "{total, %, %}", 1L, rk_make(self, "report")));
    rk_match(self, term, "report");
    rk_assert_match(self, term, "{%}", RK_INTO_TEXT(text, 8));
    rk_expect(self, RK_SECONDS(5), "go");
    if (rk_select(self, RK_FOREVER, RK_CASE("stop"), RK_CASE("{add, %}", &n)) == 2)
        return n'

for language in c c++; do
    for level in -O0 -O2; do
        compile $language "$proper" $level -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror
        check_equal "$status$err" 0
    done
    refused 'rk_make(self, "%", text)' RK_AS_TEXT
    refused 'rk_match(self, term, "%", "literal")' RK_AS_TEXT
    refused 'char buffer[8]; rk_expect(self, RK_FOREVER, "%", buffer)' RK_INTO_TEXT
    refused 'rk_make(self, "%", &n)' 'only a match can bind'
    refused 'rk_make(self, "%", self)' 'a pattern takes a term'
    refused 'rk_match(self, term, "%", (const long *)&n)' 'not const'
    refused 'size_t size; rk_match(self, term, "%", RK_INTO_BYTES(&n, &size))'
    refused 'rk_make(self, text)'
    refused 'rk_expect(self, 5000, "go")'
done
