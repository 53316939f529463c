#!/usr/bin/env bash
# Inside a process GDB shows its frames, down to where it started and no further.
source tests/support/script.sh

command -v gdb >/dev/null || skip "gdb is not installed"
run gdb -nx -batch -iex 'set debuginfod enabled off' -ex 'break innermost' -ex run -ex backtrace \
    "$BUILD_DIR/tests/runtime/programs/nested"
[[ $err != *ptrace* ]] || skip "this system does not allow debugging"
frames=$(grep '^#' <<<"$out" | tr '\n' ' ')
[[ $frames =~ ^#0.*innermost.*middle.*outermost.*rk__run_task.*context_start[^#]*$ ]] ||
    fail "unexpected frames: $out$err"
[[ $out$err != *'??'* && $out$err != *corrupt* ]] || fail "the backtrace does not end cleanly: $out"
