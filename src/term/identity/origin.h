/* origin.h: where pids come from. A remote pid has 96 bits and a node's name, yet is an immediate:
 * all but the low 32 bits of its number are interned here, for good. The usual origins of a PE's
 * pids and references are computed instead, so that a worker leaves none. Any thread may call.
 */
#ifndef RK_TERM_IDENTITY_ORIGIN_H
#define RK_TERM_IDENTITY_ORIGIN_H

#include "heap/word.h"
#include "util/string_table.h"

typedef struct {
    rk_term node;      /* an atom; or, as a small integer, the number of a PE */
    uint32_t creation; /* which run of that node */
    uint32_t high;     /* the upper half of the pid's number: Erlang's "serial" */
} rk__origin;

/* In the origin of a PE's pid or reference, `high` has its kind at home from this bit up. */
#define RK_ORIGIN_KIND_SHIFT 24

/* The origins from this number up are in no table. Each stands for the first 2^32 pids and
 * references of the PE that is as far above it, which are all that most workers make. */
#define RK_FIRST_PE_ORIGIN ((uint32_t)1 << 23)

/* Each of its strings is an rk__origin. */
extern rk__string_table rk__origins;

/* Makes a remote pid. Fails with RK_LIMIT after 2^23 origins, or RK_NO_MEMORY. */
rk_status rk__remote_pid(rk__origin origin, uint32_t id, rk_term *pid);

/* As rk__remote_pid, but only for an origin that is in the table already. */
bool rk__known_remote_pid(rk__origin origin, uint32_t id, rk_term *pid);

/* Whether a word from outside, which has the kind of a remote pid, names an origin. */
bool rk__has_origin(rk_term remote_pid);

RK_API rk__origin rk__pid_origin(rk_term remote_pid);

static inline uint32_t rk__pid_id(rk_term remote_pid) {
    return (uint32_t)rk__payload(remote_pid);
}

/* This node's name, an atom, and which run of that name this is. They change together. */
typedef struct {
    rk_term node;
    uint32_t creation;
} rk__identity;

RK_API rk__identity rk__local_identity(void);

static inline rk_term rk__local_node(void) {
    return rk__local_identity().node;
}

/* Begins a run of the runtime, as nonode@nohost with a random creation. */
void rk__new_local_identity(void);

/* Names this node; `creation` is not zero. RK_NONE takes the name away again. */
RK_API void rk__set_local_node(rk_term node, uint32_t creation);

/* Whether pids and references that bear `identity` were made in this run. */
bool rk__is_local_identity(rk__identity identity);

#endif
