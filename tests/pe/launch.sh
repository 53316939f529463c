# shellcheck shell=bash
# Running a program on several PEs, for script tests. Source it in place of support/script.sh.
# $MPIRUN names the launcher of the MPI that the build uses, if that is not `mpirun`.
source tests/support/script.sh

: "${MPIRUN:=mpirun}"

# Open MPI refuses root, and more ranks than cores. Both MPIs stay on this machine's own memory.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_oob_tcp_if_include=lo
export OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_odls_base_sigkill_timeout=0
export HYDRA_IFACE=lo UCX_TLS=self,sm FI_TCP_IFACE=lo FI_SOCKETS_IFACE=lo

# MPI libraries keep memory until the exit, and ThreadSanitizer cannot see how they synchronise.
have_mpi() {
    [[ -e $BUILD_DIR/lib/rookery/mpi.so && $SANITIZE != *thread* ]] && command -v "$MPIRUN" >/dev/null
}

# run_local COUNT PROGRAM ARGUMENT... and run_mpi likewise. They set what `run` sets.
run_local() {
    run env ROOKERY_PES="$1" "${@:2}"
}

run_mpi() {
    run env ASAN_OPTIONS="${ASAN_OPTIONS:-}:detect_leaks=0" "$MPIRUN" -n "$@" </dev/null
}

# check_ran OUTPUT: the last run succeeded, and printed exactly that.
check_ran() {
    [[ $status == 0 ]] || fail "the status is $status, after:"$'\n'"$out"$'\n'"$err"
    check_equal "$out" "$1"
}

# on_every_transport PROGRAM ARGUMENT...
# It must succeed, and print the same, on one PE, three local PEs and three ranks. Leaves $out.
on_every_transport() {
    run_local 1 "$@"
    local expected=$out
    check_ran "$expected"
    run_local 3 "$@"
    check_ran "$expected"
    if have_mpi; then
        run_mpi 3 "$@"
        check_ran "$expected"
    fi
}

# check_scenarios PROGRAM
# All its scenarios pass on every transport, and with a collection at every allocation.
check_scenarios() {
    local names
    names=$("$1" --list)
    on_every_transport "$1"
    check_equal "$out" "$names"
    ROOKERY_STRESS=1 run_local 3 "$1"
    check_ran "$names"
}

# Whether an OS process exists, other than as a zombie.
is_running() {
    local stat
    stat=$(cat "/proc/$1/stat" 2>/dev/null) && [[ ${stat##*) } != [ZX]* ]]
}

# eventually COMMAND...: it comes to succeed.
eventually() {
    local attempt
    for ((attempt = 0; attempt < 1500; attempt++)); do
        "$@" && return
        sleep 0.02
    done
    fail "never came true: $*"
}

# await_pids FILE: sets $pids to its first line, once that is whole.
await_pids() {
    eventually read_pids "$1"
}

# shellcheck disable=SC2034
read_pids() {
    [[ -e $1 ]] && read -ra pids <"$1"
}

have_all_ended() {
    local pid
    for pid; do
        ! is_running "$pid" || return 1
    done
}

# check_marks LOG...: the logs of `launched marks`, merged by their clocks, are in the true order.
check_marks() {
    check_equal "$("$BUILD_DIR/bin/rookery" dump "$@" | sed -n 's/.*name="mark" a=\(.\).*/\1/p' | xargs)" \
        "0 1 2 3"
}
