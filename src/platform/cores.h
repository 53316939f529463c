/* cores.h: how many cores this OS process may use, and which a thread is on. */
#ifndef RK_PLATFORM_CORES_H
#define RK_PLATFORM_CORES_H

#include "platform/compiler.h"

/* The cores that affinity and the cgroup's quota allow; at least one. */
unsigned rk__available_cores(void);

/* Some of the machine's first 1,024 CPUs. */
typedef struct {
    uint64_t words[16];
} rk__cpu_set;

/* The CPUs that the caller may run on, or with `of_parent` those of its parent OS process. Empty if
 * the system does not tell. */
rk__cpu_set rk__os_affinity(bool of_parent);

/* The core that the caller was on a moment ago. */
unsigned rk__os_current_core(void);

#endif
