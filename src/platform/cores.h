/* cores.h: how many cores this OS process may use, and which a thread is on. */
#ifndef RK_PLATFORM_CORES_H
#define RK_PLATFORM_CORES_H

#include "platform/compiler.h"

/* The cores that affinity and the cgroup's quota allow; at least one. */
unsigned rk__available_cores(void);

/* The quota, in whole cores, of the groups that the file `membership` lists, under the folder
 * `mount`; UINT_MAX if there is none. */
unsigned rk__cgroup_cores(const char *membership, const char *mount);

/* The core that the caller was on a moment ago. */
unsigned rk__os_current_core(void);

#endif
