/* home.c: the home form of a pid or reference is spread over its origin and its id. The upper byte
 * of the origin's `high` is its kind, and the rest is the upper part of its payload. */
#include "term/identity/home.h"

#include "rookery/term.h"
#include "term/core/atom.h"
#include "term/identity/origin.h"

#include <stdio.h>
#include <string.h>

#define NODE_PREFIX "pe"
#define NODE_SUFFIX "@rookery"

int32_t rk__own_pe;

rk_status rk__pe_node(int32_t pe, rk_term *node) {
    char name[32];
    int size = snprintf(name, sizeof name, NODE_PREFIX "%d" NODE_SUFFIX, (int)pe);
    return rk_try_atom(name, (size_t)size, node);
}

int32_t rk__node_pe(rk_term node) {
    const rk__string *name = rk__atom_text(node);
    const size_t prefix = sizeof NODE_PREFIX - 1, suffix = sizeof NODE_SUFFIX - 1;
    if (name->size <= prefix + suffix || memcmp(name->bytes, NODE_PREFIX, prefix) != 0 ||
        memcmp(name->bytes + name->size - suffix, NODE_SUFFIX, suffix) != 0)
        return -1;
    int32_t pe = 0;
    for (size_t at = prefix; at < name->size - suffix; at++) {
        int digit = name->bytes[at] - '0';
        if (digit < 0 || digit > 9 || (at > prefix && pe == 0) ||
            (pe = pe * 10 + digit) >= RK_MAX_PES)
            return -1;
    }
    return pe;
}

rk__home rk__home_from_origin(rk_term term) {
    uint32_t number = (uint32_t)(rk__payload(term) >> 32);
    if (RK_LIKELY(number >= RK_FIRST_PE_ORIGIN)) {
        bool is_pid = rk__immediate_is(term, RK_IMM_REMOTE_PID);
        return (rk__home){(int32_t)(number - RK_FIRST_PE_ORIGIN),
                          rk__immediate(is_pid ? RK_IMM_PID : RK_IMM_REF, rk__pid_id(term))};
    }
    rk__origin origin = rk__pid_origin(term);
    rk__immediate_kind kind = (rk__immediate_kind)(origin.high >> RK_ORIGIN_KIND_SHIFT);
    bool sound =
        rk__is_small(origin.node) && (kind == RK_IMM_PID || rk__immediate_is(term, RK_IMM_PE_REF));
    return (rk__home){sound ? (int32_t)rk__small_value(origin.node) : -1,
                      rk__immediate(kind, (uint64_t)origin.high << 32 | rk__pid_id(term))};
}

rk_status rk__abroad(int32_t pe, rk_term term, rk_term *here) {
    uint32_t high =
        (uint32_t)(uint8_t)term.bits << RK_ORIGIN_KIND_SHIFT | (uint32_t)(rk__payload(term) >> 32);
    rk_status status = rk__remote_pid((rk__origin){rk__small(pe), RK_PE_CREATION, high},
                                      (uint32_t)rk__payload(term), here);
    if (status == RK_OK && !rk__immediate_is(term, RK_IMM_PID))
        *here = rk__immediate(RK_IMM_PE_REF, rk__payload(*here));
    return status;
}
