/* child.h: starting this executable again as another PE, and being the one so started.
 *
 * The parent passes a ticket in the environment. The child takes it out before `main` runs, so that
 * nothing it starts in turn can inherit it, and from then on is killed if the parent ends.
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
} rk__ticket;

/* Starts a child, which is killed when the calling thread ends. Fills in the ticket's `socket` with
 * the parent's end. Returns zero, or an errno. */
int rk__start_executable(rk__ticket *ticket, pid_t *pid);

/* The ticket of this OS process; null if no PE started it. */
const rk__ticket *rk__own_ticket(void);

#endif
