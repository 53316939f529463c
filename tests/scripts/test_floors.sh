# shellcheck shell=bash
# The check on includes refuses each way of going up, or sideways.
source tests/support/script.sh

cp -r scripts "$scratch"
cd "$scratch"

# try FILE INCLUDE
try() {
    mkdir -p "$(dirname "$1")"
    echo "#include $2" >"$1"
    run scripts/lint.d/floors "$1"
}

for allowed in '"heap/word.h"' '"term/map/map.h"' '"rookery/term.h"' '<sched.h>' '<sys/mman.h>'; do
    try src/term/a.c "$allowed"
    check_equal "$status $out" "0 "
done

while read -r file include complaint; do
    try "$file" "$include"
    check_equal "$status" 1
    check_contains "$out" "$file:1: $complaint"
done <<'END'
src/heap/a.c "term/map/map.h" heap includes term
src/io/tls/a.h <runtime/options.h> io includes runtime
src/pe/a.c "behaviour/server.h" pe includes behaviour
src/heap/a.c "../term/map/map.h" name ../term/map/map.h by its path
src/new/a.c <stdio.h> src/new is on no floor
examples/a.c "heap/word.h" heap/word.h is not public
END
