/* processes.h: the Erlang processes that this node watches, and the resources that they hold.
 *
 * The VM never says that it has dropped a term. So a process holds each resource that it has been
 * sent, or has passed to a call, until it lets go or has been dead for the time of `linger`. Any
 * thread may call all but the first function.
 */
#ifndef RK_NIF_PROCESSES_H
#define RK_NIF_PROCESSES_H

#include "resources.h"

typedef struct {
    int64_t linger;  /* in nanoseconds */
    size_t max_held; /* by one process, which then loses its least recently used; or zero */
} rk__nif_lifetimes;

/* Starts the process that does the watching. */
void rk__nif_processes_start(rk_proc *self, rk__nif_lifetimes chosen);

typedef enum {
    RK_NIF_UNWATCHED,
    RK_NIF_WATCHED,
    RK_NIF_ENDED /* this is remembered for a second more than `linger` */
} rk__nif_standing;

/* Watches `pid` unless it has ended, and returns what was known of it before. */
rk__nif_standing rk__nif_watch(rk_term pid);

/* Watches `pid` even if it seems to have ended, as it does after its node was lost. */
void rk__nif_watch_anew(rk_term pid);

/* Make the process whose pid is at `pid` hold a resource, or let go of it. */
rk__nif_visitor rk__nif_hold, rk__nif_let_go;

/* How many resources `pid` holds, and how many processes are watched or remembered. */
size_t rk__nif_held_by(rk_term pid);
size_t rk__nif_watched_count(void);

#endif
