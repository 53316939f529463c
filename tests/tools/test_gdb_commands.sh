#!/usr/bin/env bash
# The GDB commands, on a live program and on its core files, with a library that has been stripped.
source tests/support/script.sh

command -v gdb >/dev/null || skip "gdb is not installed"
[[ -z $SANITIZE ]] || skip "a sanitizer's core file is terabytes long"

for library in librookery{,-erlang,-tls}.so.1; do
    strip -o "$scratch/$library" "$BUILD_DIR/lib/$library"
done
program=$scratch/debugged
"$CC" -O2 -g -Iinclude -c tests/tools/samples/debugged.c -o "$program.o"
"$CC" -pthread "$program.o" -o "$program" "$scratch"/*.so.1 -Wl,--disable-new-dtags,-rpath,"$scratch"
mkdir "$scratch/tests"
ln -s "$PWD/tests/encoding" "$scratch/tests"
cd "$scratch"
echo "gdb.execute('source $SOURCE_DIR/tools/gdb/rookery.py')" >auto-load.py # as when installed

# debug ARGUMENT...: runs GDB, and sets $out to all that it says.
debug() {
    LC_ALL=C.UTF-8 run bash -c 'exec gdb "$@" 2>&1' gdb -nx -batch -iex 'set debuginfod enabled off' \
        -iex 'set print thread-events off' -x auto-load.py "$@"
    [[ $out != *ptrace* ]] || skip "this system does not allow debugging"
    [[ $out != *Python* && $out != *corrupt* ]] || fail "$out"
}

questions=()
ask() {
    questions+=(-ex "echo ==$1\\n" -ex "$1")
}
ask "rookery summary"
ask "rookery processes private"
ask "rookery backtrace all"
ask "set print elements unlimited"
ask "rookery mailbox hoarder 1000"
ask "rookery apply private frame function nested"
ask "rookery apply compact frame apply all -q -s print room[0]"
ask "set print elements 3"
ask "rookery mailbox hoarder 1"
ask "rookery print 0x1000"
ask "rookery backtrace 0.9999.1"
ask "rookery backtrace 3.1.1"
ask "rookery backtrace nobody"
ask "rookery backtrace"
ask "backtrace 1"

answer() {
    awk -v title="==$1" '/^==/ { on = $0 == title; next } on' <<<"$out"
}

# A line for each process: its label and state, and those of its frames that are the program's.
backtraces() {
    answer "rookery backtrace all" | sed -nE -e 's/^Process <[0-9.]+> /\n/; s/, thread [0-9]+//' \
        -e '/^\n/p; s/^#[0-9]+ +(0x[0-9a-f]+ in )?([a-z_]+) .*debugged.c.*/ \2/p; /^It has/p' |
        awk '/^\(/ { printf "\n" } { printf "%s", $0 }'
}

# check_answers INNERMOST: the function that `app` has called.
check_answers() {
    local traces depth=
    traces=$(backtraces)$'\n'
    check_contains "$traces" "(app), running: $1 app"$'\n'
    check_contains "$traces" "(private), waiting: receive: wait_for_ever descend descend descend nested"
    check_contains "$traces" '(\e[2J threaded), waiting: receive: wait_for_ever descend descend nested'
    check_contains "$traces" "(dozing), hibernating:It has no frames, and will run woken."
    check_contains "$traces" "(blocked), running: sleep_in_c blocked"
    check_contains "$traces" "(attached thread), running: sleep_in_c host_thread"
    for _ in {1..12}; do # on 8 stacks, so some have had their frames copied out
        depth+=" descend"
        check_contains "$traces" "(compact), waiting: receive: wait_for_ever$depth nested"$'\n'
    done
    check_equal "$(answer "rookery apply compact frame apply all -q -s print room[0]" |
        grep -c "= 1 '")" $((12 * 13 / 2))
    check_contains "$(answer "rookery apply private frame function nested")" "in nested ("

    check_contains "$(answer "rookery summary" | tr -s ' ')" " 12 waiting: receive 0 <"
    check_equal "$(answer "rookery processes private" | wc -l)" 2
    check_equal "$(answer "rookery mailbox hoarder 1000" | sed -n 's/^  //p')" "$messages"
    check_contains "$(answer "rookery mailbox hoarder 1")" \
        $'\n  [0,255,...\n'"  and $(($(wc -l <<<"$messages") - 1)) more"
    check_equal "$(answer "rookery print 0x1000")" "#Invalid<0x1000>"
    check_equal "$(answer "rookery backtrace 0.9999.1")" "There is no process 0.9999.1."
    check_equal "$(answer "rookery backtrace 3.1.1")" "3.1.1 is on PE 3, and this is PE 0."
    check_contains "$(answer "rookery backtrace nobody")" "No process has the name"
    check_contains "$(answer "rookery backtrace")" "Name a process"
    check_contains "$(answer "backtrace 1")" "$1 (" # the selection is as it was
}

debug -ex "rookery summary" -ex "break all_are_placed" -ex "run >printed" "${questions[@]}" \
    -ex "echo ==locals\\n" -ex up -ex "rookery processes self" -ex "print *(rk_term *)&(long[]){7}" \
    -ex "rookery gcore saved" -ex continue "$program"
messages=$(sed -n 's/^message //p' printed)
check_contains "$out" "There is no running program"
check_answers all_are_placed
check_contains "$(answer locals)" $' app\n$'
check_contains "$(answer locals)" "= []"
check_contains "$out" "exited normally"

debug "${questions[@]}" "$program" saved
check_answers all_are_placed

# A static link, and a core file that the kernel has written.
[[ $(</proc/sys/kernel/core_pattern) != *[/\|]* && $(ulimit -Hc) == unlimited ]] || exit 0
program=$scratch/static
"$CC" -pthread debugged.o -o "$program" -Wl,--gc-sections "$BUILD_DIR"/lib/librookery{-erlang,}.a -lz -lm
mkdir crashed
ln -s ../tests crashed
run bash -c "cd crashed && ulimit -c unlimited && '$program' crash; rm tests"
messages=$(sed -n 's/^message //p' <<<"$out")
debug "${questions[@]}" "$program" crashed/*
check_answers write_to_null
