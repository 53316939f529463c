/* server.h: what supervisors and the runtime need of servers. */
#ifndef RK_BEHAVIOUR_SERVER_H
#define RK_BEHAVIOUR_SERVER_H

#include "process/process.h"
#include "rookery/server.h"

/* The kind of server that every supervisor is. */
extern const rk_server rk__supervisor;

/* Installs the hooks through which a server ends. */
void rk__servers_start(void);

/* The body of every server. Its kind is its `origin`, and `start` is `{Starter, Linked}` or
 * `{Starter, Linked, Arg}`. It tells the starter `{ack, Self, ok | ignore}`, unless init fails. */
RK_NORETURN void rk__server_main(rk_proc *self, rk_term start);

/* The state of a server that is locked and parked, for a report. */
const void *rk__server_state(rk_proc *server);

/* As rk_server_start, for a `server` that has been checked. */
rk_status rk__server_start(rk_proc *self, const rk_server *server, rk_term arg,
                           const rk_spawn_options *options, rk_term *pid);

/* Returns `pid` if `status` is RK_OK, and else ends `self` with rk_reason. */
rk_term rk__started(rk_proc *self, const char *function, rk_status status, rk_term pid);

/* As rk_try_spawn, with `{already_started, Pid}` as the reason for a name in use. */
rk_status rk__spawn_named(rk_proc *self, rk_proc_fn *fn, rk_proc_fn *origin, rk_term arg,
                          const rk_spawn_options *options, rk_term *pid);

/* Waits until `deadline` for the 'DOWN' of the monitor `ref`, and stores its reason. Returns RK_OK,
 * RK_TIMEOUT or RK_CANCELLED, and does not heed a kill. */
rk_status rk__await_down(rk_proc *self, rk_term ref, int64_t deadline, rk_term *reason);

/* Whether `term` is a tuple of `count` elements, the first of which is the atom `tag`. */
static inline bool rk__is_tagged(rk_term term, rk_term tag, size_t count) {
    return rk__is_boxed(term) && *rk__address(term) == rk__header(RK_BOX_TUPLE, count, 0) &&
           rk__same(rk__field(term, 0), tag);
}

/* Whether `reason` is `normal`, `shutdown` or `{shutdown, _}`. */
bool rk__is_orderly(rk_term reason);

#endif
