/* origin.c: the table of the origins of remote pids, and this node's name. */
#include "term/identity/origin.h"

#include "platform/os.h"
#include "term/core/atom.h"
#include "term/identity/home.h"

#include <string.h>

_Static_assert(sizeof(rk__origin) == 16, "origins are compared as bytes, so have no padding");

rk__string_table rk__origins = {.limit = RK_FIRST_PE_ORIGIN};

/* Each is a creation above the number of an atom. `nameless` changes only between runs. */
static _Atomic uint64_t current = RK_ATOM_NUMBER_nonode;
static uint64_t nameless = RK_ATOM_NUMBER_nonode;

static rk_term pid_from(uint32_t origin_number, uint32_t id) {
    return rk__immediate(RK_IMM_REMOTE_PID, (uint64_t)origin_number << 32 | id);
}

/* The origin of the first pids of `pe`, or else of its first references. */
static rk__origin first_origin_of(uint32_t pe, bool of_pids) {
    return (rk__origin){rk__small(pe), RK_PE_CREATION,
                        (uint32_t)(of_pids ? RK_IMM_PID : RK_IMM_REF) << RK_ORIGIN_KIND_SHIFT};
}

static bool is_first_of_a_pe(rk__origin origin) {
    if (!rk__is_small(origin.node) || rk__small_value(origin.node) >= RK_FIRST_PE_ORIGIN)
        return false;
    return origin.high == first_origin_of(0, true).high ||
           origin.high == first_origin_of(0, false).high;
}

rk_status rk__remote_pid(rk__origin origin, uint32_t id, rk_term *pid) {
    uint32_t number;
    rk_status status = RK_OK;
    if (is_first_of_a_pe(origin))
        number = RK_FIRST_PE_ORIGIN + (uint32_t)rk__small_value(origin.node);
    else
        status = rk__string_add(&rk__origins, &origin, sizeof origin, &number);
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
    uint64_t number = rk__payload(remote_pid) >> 32;
    return number >= RK_FIRST_PE_ORIGIN ? number - RK_FIRST_PE_ORIGIN != (uint64_t)rk__own_pe
                                        : number < rk__string_count(&rk__origins);
}

rk__origin rk__pid_origin(rk_term remote_pid) {
    uint32_t number = (uint32_t)(rk__payload(remote_pid) >> 32);
    if (number >= RK_FIRST_PE_ORIGIN)
        return first_origin_of(number - RK_FIRST_PE_ORIGIN,
                               rk__immediate_is(remote_pid, RK_IMM_REMOTE_PID));
    rk__origin origin;
    memcpy(&origin, rk__string_at(&rk__origins, number)->bytes, sizeof origin);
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
