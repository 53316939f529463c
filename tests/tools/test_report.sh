#!/usr/bin/env bash
# `rookery report` as a command: what it refuses, and that pages stay small.
source tests/support/script.sh
rookery=$BUILD_DIR/bin/rookery
forge=$BUILD_DIR/tests/tools/programs/forge_scene
cd "$scratch"

"$forge" dialogue small.rklog
run "$rookery" report small.rklog small.html
check_equal "$status:$err" "0:"
check_equal "$(grep -cE '(src|href)="|url\(' small.html)" 0

run "$rookery" report small.rklog -
check_equal "$out" "$(<small.html)"

# Nothing is lost to a mistake on the command line.
cp small.rklog other.rklog
run "$rookery" report small.rklog other.rklog
check_contains "$status:$err" "1:rookery: other.rklog is a log"
cmp small.rklog other.rklog

cp small.html before.html
echo "this is a shopping list, and long enough for a header" >notes.txt
run "$rookery" report notes.txt small.html
check_contains "$status:$err" "1:rookery: notes.txt"
cmp before.html small.html

run "$rookery" report --detail 5 small.rklog small.html
check_contains "$status:$err" "2:rookery: --detail must be from 1024 to"
run "$rookery" report --processes 1001 small.rklog small.html
check_contains "$status:$err" "2:rookery: --processes must be from 0 to 1000"
run "$rookery" report small.rklog /dev/full
check_contains "$status:$err" "1:rookery: cannot write /dev/full"

# Eight times the events, or a hundred times the processes, make no page much larger.
"$forge" ring base.rklog 500 20000
"$forge" ring longer.rklog 500 160000
"$forge" ring wider.rklog 50000 20000
for name in base longer wider; do
    "$rookery" report --detail 16K $name.rklog $name.html
    size=$(stat -c %s $name.html)
    ((size < 600000)) || fail "$name.html has $size bytes"
done

# A log that was cut gives a page of what is there.
head -c 1000000 base.rklog >cut.rklog
run "$rookery" report cut.rklog cut.html
check_equal "$status:$(grep -c cut.rklog <<<"$err")" 0:1
check_contains "$(<cut.html)" '"label":"member"'
