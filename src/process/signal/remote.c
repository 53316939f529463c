/* remote.c: finding the router for a signal to another node. */
#include "process/mailbox/send.h"
#include "process/signal/signal.h"
#include "rookery/term.h"
#include "term/identity/origin.h"

static struct {
    _Atomic(const rk__router *) all[4]; /* release and acquire publish a router's own state */
    _Atomic size_t count;
} routers;

void rk__add_router(const rk__router *router) {
    for (size_t i = 0; i < RK_COUNT_OF(routers.all); i++)
        if (atomic_load_explicit(&routers.all[i], memory_order_relaxed) == router)
            return;
    size_t at = atomic_fetch_add_explicit(&routers.count, 1, memory_order_relaxed);
    RK_REQUIRE(at < RK_COUNT_OF(routers.all));
    atomic_store_explicit(&routers.all[at], router, memory_order_release);
}

void rk__routers_clear(void) {
    for (size_t i = 0; i < RK_COUNT_OF(routers.all); i++)
        atomic_store_explicit(&routers.all[i], NULL, memory_order_relaxed);
    atomic_store_explicit(&routers.count, 0, memory_order_relaxed);
}

bool rk__routers_leave(void) {
    bool done = true;
    for (size_t i = 0; i < RK_COUNT_OF(routers.all); i++) {
        const rk__router *router = atomic_load_explicit(&routers.all[i], memory_order_acquire);
        if (router && router->leave && !router->leave())
            done = false;
    }
    return done;
}

rk_term rk__remote_node(rk_term destination) {
    if (rk__boxed_is(destination, RK_BOX_ALIAS))
        destination = rk__field(destination, 1);
    if (rk__is_immediate(destination))
        return rk__immediate_is(destination, RK_IMM_REMOTE_PID) ? rk__pid_origin(destination).node
                                                                : RK_NONE;
    if (rk__boxed_is(destination, RK_BOX_REMOTE_REF))
        return rk__field(destination, 0);
    if (rk__is_name_at_node(destination) && !rk__same(rk__field(destination, 1), rk__local_node()))
        return rk__field(destination, 1);
    return RK_NONE;
}

rk_status rk__route(rk_proc *self, const rk__signal *signal, int64_t deadline) {
    rk_term node = rk__remote_node(signal->to);
    for (size_t i = 0; i < RK_COUNT_OF(routers.all); i++) {
        const rk__router *router = atomic_load_explicit(&routers.all[i], memory_order_acquire);
        if (router && router->serves(node))
            return router->send(self, node, signal, deadline);
    }
    return RK_NOCONNECTION;
}

rk_status rk__signal_pass(const rk__signal *signal) {
    if (rk__is_local_pid(signal->to))
        return rk__signal_deliver(signal);
    for (size_t i = 0; i < RK_COUNT_OF(routers.all) && rk_is_pid(signal->to); i++) {
        const rk__router *router = atomic_load_explicit(&routers.all[i], memory_order_acquire);
        if (router && router->pass)
            return router->pass(signal);
    }
    return RK_NOPROC;
}
