/* origin.c: the table of the origins of remote pids, and this node's name. */
#include "term/origin.h"

#include "term/atom.h"

#include <string.h>

_Static_assert(sizeof(rk__origin) == 16, "origins are compared as bytes, so have no padding");

static rk__string_table origins = {.limit = (size_t)1 << 24, .lock = PTHREAD_MUTEX_INITIALIZER};
static _Atomic rk__word local_node = RK_ATOM_BITS(nonode);

rk_status rk__remote_pid(rk__origin origin, uint32_t id, rk_term *pid) {
    uint32_t number;
    rk_status status = rk__string_add(&origins, &origin, sizeof origin, &number);
    if (status == RK_OK)
        *pid = rk__immediate(RK_IMM_REMOTE_PID, (uint64_t)number << 32 | id);
    return status;
}

rk__origin rk__pid_origin(rk_term remote_pid) {
    rk__origin origin;
    memcpy(&origin, rk__string_at(&origins, rk__payload(remote_pid) >> 32)->bytes, sizeof origin);
    return origin;
}

rk_term rk__local_node(void) {
    /* Acquire pairs with the release in rk__set_local_node. */
    return rk__term(atomic_load_explicit(&local_node, memory_order_acquire));
}

void rk__set_local_node(rk_term node) {
    /* Release publishes the atom's text to the acquire in rk__local_node. */
    atomic_store_explicit(&local_node, node.bits, memory_order_release);
}
