/* cores.c: how many cores this OS process may use, and which a thread is on. */
#include "platform/cores.h"

#include "platform/cgroup.h"

#include <sched.h>
#include <unistd.h>

static unsigned affinity(void) {
    cpu_set_t sets[8]; /* 8,192 CPUs, the most that Linux supports */
    if (sched_getaffinity(0, sizeof sets, sets) != 0)
        return 1;
    return (unsigned)CPU_COUNT_S(sizeof sets, sets);
}

rk__cpu_set rk__os_affinity(bool of_parent) {
    rk__cpu_set set = {0};
    (void)sched_getaffinity(of_parent ? getppid() : 0, sizeof set, (cpu_set_t *)&set);
    return set;
}

unsigned rk__available_cores(void) {
    return (unsigned)rk__min(affinity(), rk__cgroup_cores(RK_CGROUP_MEMBERSHIP, RK_CGROUP_MOUNT));
}

unsigned rk__os_current_core(void) {
    return (unsigned)sched_getcpu();
}
