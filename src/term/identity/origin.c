/* origin.c: the table of the origins of remote pids, and this node's name. */
#include "term/identity/origin.h"

#include "platform/os.h"
#include "term/core/atom.h"

#include <string.h>

_Static_assert(sizeof(rk__origin) == 16, "origins are compared as bytes, so have no padding");

rk__string_table rk__origins = {.limit = (size_t)1 << 24};

/* Each is a creation above the number of an atom. `nameless` changes only between runs. */
static _Atomic uint64_t current = RK_ATOM_NUMBER_nonode;
static uint64_t nameless = RK_ATOM_NUMBER_nonode;

static rk_term pid_from(uint32_t origin_number, uint32_t id) {
    return rk__immediate(RK_IMM_REMOTE_PID, (uint64_t)origin_number << 32 | id);
}

rk_status rk__remote_pid(rk__origin origin, uint32_t id, rk_term *pid) {
    uint32_t number;
    rk_status status = rk__string_add(&rk__origins, &origin, sizeof origin, &number);
    if (status == RK_OK)
        *pid = pid_from(number, id);
    return status;
}

bool rk__known_remote_pid(rk__origin origin, uint32_t id, rk_term *pid) {
    uint32_t number;
    if (rk__string_find(&rk__origins, &origin, sizeof origin, &number) != RK_OK)
        return false;
    *pid = pid_from(number, id);
    return true;
}

bool rk__has_origin(rk_term remote_pid) {
    return rk__payload(remote_pid) >> 32 < rk__string_count(&rk__origins);
}

rk__origin rk__pid_origin(rk_term remote_pid) {
    rk__origin origin;
    memcpy(&origin, rk__string_at(&rk__origins, rk__payload(remote_pid) >> 32)->bytes,
           sizeof origin);
    return origin;
}

static uint64_t packed(rk__identity identity) {
    return (uint64_t)identity.creation << 32 | rk__payload(identity.node);
}

rk__identity rk__local_identity(void) {
    /* Acquire pairs with the release in rk__set_local_node. */
    uint64_t word = atomic_load_explicit(&current, memory_order_acquire);
    return (rk__identity){rk__immediate(RK_IMM_ATOM, (uint32_t)word), (uint32_t)(word >> 32)};
}

void rk__set_local_node(rk_term node, uint32_t creation) {
    uint64_t word = rk__is_none(node) ? nameless : packed((rk__identity){node, creation});
    /* Release publishes the atom's text to the acquire in rk__local_identity. */
    atomic_store_explicit(&current, word, memory_order_release);
}

void rk__new_local_identity(void) {
    /* Erlang gives meanings of their own to creations below 4. */
    uint32_t creation = (uint32_t)(4 + rk__os_seed() % (UINT32_MAX - 3));
    nameless = packed((rk__identity){RK_ATOM(nonode), creation});
    rk__set_local_node(RK_NONE, 0);
}

bool rk__is_local_identity(rk__identity identity) {
    return packed(identity) == packed(rk__local_identity()) || packed(identity) == nameless;
}
