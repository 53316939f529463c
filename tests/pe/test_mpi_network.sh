# shellcheck shell=bash
# Two ranks as if on two machines: each has its own network and its own monotonic clock, and they
# talk over TCP. The test runs in namespaces of its own, so it reaches nothing else and leaves
# nothing behind.
source tests/pe/launch.sh

launched=$BUILD_DIR/tests/pe/programs/launched

if [[ ${1:-} != inside ]]; then
    have_mpi || skip "this build cannot run under MPI"
    [[ $("$MPIRUN" --version) == *"Open MPI"* ]] || skip "the settings are Open MPI's"
    unshare --net --uts --time ip link add near type veth peer name far 2>/dev/null ||
        skip "it takes ip, and the privilege to make namespaces"
    unshare --net --uts bash "$0" inside
    exit
fi

# `far` is held by a process that ends when this script does.
exec {holding}> >(exec unshare --net --uts cat)
holder=$!
has_own_network() {
    [[ $(readlink "/proc/$holder/ns/net") != "$(readlink /proc/self/ns/net)" ]]
}
eventually has_own_network
far=(nsenter --target "$holder" --net --uts)
ip link add near type veth peer name far netns "$holder"
ip address add 192.0.2.1/24 dev near
ip link set near up
ip link set lo up
"${far[@]}" sh -ec 'hostname far; ip address add 192.0.2.2/24 dev far; ip link set far up
                    ip link set lo up'
hostname near

# In place of ssh.
cat >"$scratch/agent" <<END
#!/bin/sh
shift
exec ${far[*]} unshare --time --monotonic 86400 --fork sh -c "\$*"
END
chmod +x "$scratch/agent"
export OMPI_MCA_plm_rsh_agent=$scratch/agent OMPI_MCA_btl=self,tcp
export OMPI_MCA_btl_tcp_if_include=192.0.2.0/24 OMPI_MCA_oob_tcp_if_include=192.0.2.0/24
export OMPI_MCA_rtc=^hwloc OMPI_MCA_hwloc_base_binding_policy=none
across=(2 --host "192.0.2.1,192.0.2.2")

bytes_sent() {
    awk '$1 == "near:" { print $10 }' /proc/self/net/dev
}

ROOKERY_TELEMETRY=user ROOKERY_TELEMETRY_FILE=$scratch/run.rklog \
    run_mpi "${across[@]}" "$launched" census marks order flood
check_ran 2
(($(bytes_sent) > 1000000)) || fail "only $(bytes_sent) bytes crossed the network"
check_marks "$scratch"/run.pe{0,1,3}.rklog

for scenarios in "$BUILD_DIR"/tests/{pe,skeleton}/programs/scenarios; do
    run_mpi "${across[@]}" "$scenarios"
    check_ran "$("$scenarios" --list)"
done
exec {holding}>&-
