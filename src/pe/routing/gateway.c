/* gateway.c: a gateway tells the launched PEs when it opens and closes, and each of them tells its
 * own workers what to use. PE 0 is the gateway of a PE that has heard nothing. So in the usual
 * case, no signal can come ahead of the news by way of a third PE. */
#include "pe/routing/gateway.h"

#include "pe/codec/shape.h"
#include "pe/routing/signals.h"
#include "pe/transport/local/workers.h"

/* The id of a GATEWAY. Its body is the gateway's number. */
enum {
    OPENED,
    CLOSED,
    USE /* from a worker's parent */
};

static struct {
    RK_MUTEX(RK_RANK_PE_GATEWAY) mutex; /* for changes, so that workers hear of them in order */
    /* Sequentially consistent, so that they publish the node's settings. */
    _Atomic(const rk__router *) router;
    _Atomic rk_pe announced; /* plus one; zero if none is */
} gateway;

const rk__router *rk__gateway_router(void) {
    return atomic_load(&gateway.router);
}

static rk_pe announced(void) {
    return atomic_load(&gateway.announced) - 1;
}

rk_pe rk__gateway(void) {
    if (rk__gateway_router())
        return rk__own_pe;
    rk_pe pe = announced();
    return pe < 0 ? 0 : pe;
}

static void tell(rk_pe pe, uint64_t news, rk_pe about) {
    rk__pe_tell((rk__port_name){pe, news}, RK_PE_GATEWAY, rk__small(about));
}

/* Returns the gateway that is in use. */
static rk_pe begin_change(void) {
    rk__defer_destructors();
    rk__mutex_lock(&gateway.mutex);
    return rk__gateway();
}

static void end_change(rk_pe before) {
    rk_pe now = rk__gateway();
    rk__pe_socket *cursor = NULL;
    for (rk_pe worker; now != before && (worker = rk__workers_next(&cursor)) >= 0;)
        tell(worker, USE, now);
    rk__mutex_unlock(&gateway.mutex);
    rk__resume_destructors();
    if (now != before && before != rk__own_pe)
        rk__links_leave_gateway(before);
}

void rk__gateway_open(const rk__router *router) {
    rk_pe before = begin_change();
    if (atomic_exchange(&gateway.router, router) != router)
        for (rk_pe pe = 0; pe < rk_pe_count(); pe++)
            if (pe != rk__own_pe)
                tell(pe, router ? OPENED : CLOSED, rk__own_pe);
    end_change(before);
}

void rk__gateway_greet(rk_pe worker) {
    rk_pe pe = begin_change();
    if (pe != 0)
        tell(worker, USE, pe);
    end_change(pe);
}

static void hear(uint64_t news, rk_pe about) {
    rk_pe before = begin_change();
    if (news == USE || (news == OPENED && announced() < 0))
        atomic_store(&gateway.announced, about + 1);
    else if (news == CLOSED && announced() == about)
        atomic_store(&gateway.announced, 0);
    end_change(before);
}

rk_status rk__on_gateway(rk_pe from, uint64_t id, rk_term body) {
    if (id > USE || !rk__is_small_within(body, 0, RK_MAX_PES - 1) ||
        (id != USE && rk__small_value(body) != from))
        return RK_INVALID;
    hear(id, (rk_pe)rk__small_value(body));
    return RK_OK;
}

void rk__gateway_lose(rk_pe pe) {
    hear(CLOSED, pe);
}

void rk__gateway_stop(void) {
    atomic_store(&gateway.router, NULL);
    atomic_store(&gateway.announced, 0);
}
