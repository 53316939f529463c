/* liveness.c: only a parent gives a PE up, since only a parent announces a loss. Under MPI the
 * ranks watch PE 0 too, or they would hold their machines for ever if it froze. */
#include "pe/transport/liveness.h"

#include "pe/transport/forwarding.h"
#include "pe/transport/session.h"
#include "process/log/log.h"
#include "sched/clock.h"

enum {
    TICKS_PER_TIMEOUT = 8,
    TIMEOUTS_FOR_SIBLING = 2, /* more, so that PE 0 is the first to find one that is frozen */
    TIMEOUTS_FOR_PE_0 = 3     /* more still, since without PE 0 the whole job ends */
};

static _Atomic int64_t the_timeout = RK_NEVER; /* relaxed: only a number */

static int64_t timeout_now(void) {
    return atomic_load_explicit(&the_timeout, memory_order_relaxed);
}

void rk__liveness_start(int64_t timeout) {
    atomic_store_explicit(&the_timeout, timeout, memory_order_relaxed);
}

int64_t rk__next_tick(int64_t last) {
    int64_t timeout = timeout_now();
    return timeout == RK_NEVER ? RK_NEVER : rk__later(last, timeout / TICKS_PER_TIMEOUT);
}

static bool leads_to_parent(const rk__wire *wire) {
    return wire->pe == rk__parent_of(rk__session.self);
}

static bool leads_to_child(const rk__wire *wire) {
    return rk__parent_of(wire->pe) == rk__session.self;
}

static void beat(const rk__wire *wire) {
    rk__routes_tell(wire->pe, RK_FRAME_HEARTBEAT, timeout_now(),
                    atomic_load(&rk__session.all_serve));
}

void rk__liveness_watch(rk__wire *wire) {
    if (!leads_to_child(wire))
        return;
    wire->watched = true;
    beat(wire);
}

void rk__liveness_watch_sibling(rk__wire *wire) {
    wire->watched = atomic_load(&rk__session.all_serve);
}

bool rk__liveness_hear(rk__wire *wire, int64_t timeout, bool all_serve) {
    if (timeout < RK_MILLIS(1).ns)
        return false;
    if (leads_to_parent(wire)) {
        rk__liveness_start(timeout);
        wire->watched = rk__session.under_mpi;
        atomic_store(&rk__session.all_serve, all_serve);
    }
    return true;
}

bool rk__liveness_tick(rk__wire *wire) {
    bool is_parent = leads_to_parent(wire), is_child = leads_to_child(wire);
    if (wire->ignored || !(is_parent || wire->watched))
        return false;
    beat(wire);
    /* A PE that is ending stops its heartbeats, and shutdown has a deadline of its own. */
    unsigned timeouts = is_child ? 1 : is_parent ? TIMEOUTS_FOR_PE_0 : TIMEOUTS_FOR_SIBLING;
    if (!wire->watched || atomic_load(&rk__session.finishing) ||
        wire->silent_ticks++ < timeouts * TICKS_PER_TIMEOUT)
        return false;
    if (wire->silent_ticks > timeouts * TICKS_PER_TIMEOUT + 1)
        return true;
    rk__logf(RK_LOG_ERROR, RK_NONE,
             "%s %d has been silent for %g s%s; to hold a PE in a debugger, set "
             "ROOKERY_PE_TIMEOUT=infinity",
             wire->pe < rk__session.count ? "PE" : "worker PE", wire->pe,
             timeouts * (double)timeout_now() / (double)RK_SECONDS(1).ns,
             is_child ? ", and is given up" : "");
    return true;
}
