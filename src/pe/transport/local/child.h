/* child.h: starting this executable again as another PE, and being the one so started.
 *
 * The parent tells the child its place in an environment variable. The child removes the variable
 * before `main` runs, so that the programs which it starts cannot inherit it. From then on the
 * child is killed if the parent ends.
 */
#ifndef RK_PE_TRANSPORT_LOCAL_CHILD_H
#define RK_PE_TRANSPORT_LOCAL_CHILD_H

#include "rookery/pe.h"

#include <sys/types.h>

typedef struct {
    int socket; /* to the parent */
    rk_pe self, count;
    uint32_t schedulers; /* zero leaves them to the options */
    int64_t clock_offset;
    uint64_t program;
} rk__launch_info;

/* Starts a child, which is killed when the calling thread ends. Fills in `launch->socket` with
 * the parent's end. Returns zero, or an errno. */
int rk__start_executable(rk__launch_info *launch, pid_t *pid);

/* What this OS process was told by the PE that started it; null if no PE did. */
const rk__launch_info *rk__own_launch_info(void);

#endif
