/* home.h: which PE a pid or a reference belongs to, and what it is there.
 *
 * Abroad it is an RK_IMM_REMOTE_PID or an RK_IMM_PE_REF, whose origin has the number of that PE
 * in place of a node's name. So a send parses nothing, and a PE takes no atom unless its name is
 * asked for. Order and hashes go by the home form, so a map is in order on every PE. Any thread may
 * call.
 */
#ifndef RK_TERM_IDENTITY_HOME_H
#define RK_TERM_IDENTITY_HOME_H

#include "heap/word.h"
#include "telemetry/emit.h"
#include "telemetry/format.h"

#define RK_MAX_PES ((int32_t)1 << 24)
#define RK_PE_CREATION 1 /* of their origins: a PE's number is never used twice */

/* This PE's number. It is set before the runtime starts. */
extern RK_API int32_t rk__own_pe;

typedef struct {
    int32_t pe;   /* negative for a pid of an Erlang node */
    rk_term term; /* an RK_IMM_PID, RK_IMM_REF or RK_IMM_TIMER */
} rk__home;

/* Whether `term` is a pid or an immediate reference that was made somewhere else. */
static inline bool rk__is_abroad(rk_term term) {
    return rk__immediate_is(term, RK_IMM_REMOTE_PID) || rk__immediate_is(term, RK_IMM_PE_REF);
}

RK_API rk__home rk__home_from_origin(rk_term term);

/* The home of a pid or of an immediate reference. */
static inline rk__home rk__home_of(rk_term term) {
    return rk__is_abroad(term) ? rk__home_from_origin(term) : (rk__home){rk__own_pe, term};
}

/* A pid as a field of the event that the calling thread is about to record. One of another PE is
 * its home form, marked with that PE. */
static inline uint64_t rk__logged_pid(rk_term pid) {
    rk__home home = rk__home_of(pid);
    if (!rk__is_abroad(pid) || home.pe < 0)
        return pid.bits;
    if (!RK_BARE && home.pe >= RK_LOG_NEAR_PES)
        RK_RECORD(runtime_far_pe, home.pe);
    return rk__pid_field(home.term.bits, (uint64_t)home.pe);
}

/* Stores what a pid or reference of `pe` is on this PE. Fails as rk__remote_pid. */
rk_status rk__abroad(int32_t pe, rk_term term, rk_term *here);

/* The node of a PE; fails as rk_try_atom. And back, with -1 for any other atom. */
rk_status rk__pe_node(int32_t pe, rk_term *node);
RK_API int32_t rk__node_pe(rk_term node);

#endif
