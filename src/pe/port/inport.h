/* inport.h: what a placeholder is a handle to: the place where what is written waits to be read.
 *
 * Its holders, which are heaps, messages and exports, count in `shared`; when the last goes it is
 * abandoned, and its writer is told. Whoever merely delivers to it has a pin, which keeps only its
 * memory. An inport that stands for one on another PE is a proxy: see export.c.
 *
 * Under its lock one may allocate and wake waiters, but no destructor runs.
 * Design: docs/design/pes.md
 */
#ifndef RK_PE_PORT_INPORT_H
#define RK_PE_PORT_INPORT_H

#include "pe/codec/shape.h"
#include "pe/port/backlog.h"
#include "pe/routing/message.h"
#include "platform/lock.h"
#include "process/wait_queue.h"
#include "util/vector.h"

#define RK_DEFAULT_WINDOW 8192
#define RK_MAX_TUPLE_FIELDS (1 << 24) /* of a CONSTR */

/* In place of the id of an outport, in DATA. */
enum {
    RK_ANY_WRITER = 0,       /* one that is not connected */
    RK_FAILING_A_WRITER = -1 /* counts only if nobody is connected */
};

typedef enum {
    RK_INPORT_EMPTY,
    RK_INPORT_STREAMING,
    RK_INPORT_SETTLED
} rk__inport_state;

typedef struct rk__inport {
    rk__listing listing;
    rk__shared shared;
    rk__port_name origin; /* its own name, unless it is a proxy */
    rk__port_name hold;   /* of a proxy: the export that keeps the origin alive */
    uint32_t window;

    RK_SPIN_LOCK(RK_RANK_INPORT) lock; /* guards the rest */
    rk__inport_state state;
    rk_status outcome;  /* once it is settled; RK_OK if it is filled */
    rk__message *value; /* or the reason for a failure; kept until abandonment */
    rk__backlog backlog;
    uint32_t owed; /* credits for what has been read */
    bool abandoned;
    bool fetched; /* of a proxy: it has asked the origin */
    /* With the id zero, only the writer's PE is known; with a negative PE too, nothing is. */
    rk__port_name writer;
    rk_term guard;  /* the process that rk_entrust has started */
    rk_term reader; /* the last process to read the stream */
    rk__wait_queue waiters;

    struct rk__inport *next_dying;
} rk__inport;

static inline rk__inport *rk__inport_in(rk__shared *shared) {
    return RK_CONTAINER_OF(shared, rk__inport, shared);
}

static inline rk__inport *rk__inport_of(rk_term placeholder) {
    return rk__inport_in(((const rk__placeholder_box *)rk__address(placeholder))->shared);
}

bool rk__is_inport(const rk__shared *shared);

/* An empty inport with one holder. Null if memory has run out. */
rk__inport *rk__inport_new(uint32_t window);

/* An inport with one holder that is in no table, and has already come to `outcome`. */
rk__inport *rk__inport_ended(rk_status outcome);

rk__inport *rk__inport_find(uint64_t id);
void rk__inport_unpin(rk__inport *inport);

/* Adds a holder, unless the inport has been abandoned. */
bool rk__inport_retain(rk__inport *inport);

/* Abandons the inport now, if it has just one holder. */
bool rk__inport_abandon_if_sole(rk__inport *inport);

/* A handle that lies in `box`, and counts as no holder. */
rk_term rk__placeholder_in(rk__placeholder_box *box, rk__inport *inport);

/* A channel that lies in `room`. */
#define RK_CHANNEL_WORDS 4
rk_term rk__channel_in(rk__word room[static RK_CHANNEL_WORDS], rk__port_name name, uint32_t window);

/* The channel of an inport of this PE. */
static inline rk_term rk__own_channel(rk__word room[static RK_CHANNEL_WORDS],
                                      const rk__inport *inport) {
    return rk__channel_in(room, (rk__port_name){rk__own_pe, inport->listing.id}, inport->window);
}

static inline rk__port_name rk__channel_name(rk_term channel) {
    return rk__port_named(rk__field(channel, 0), rk__field(channel, 1));
}

static inline uint32_t rk__channel_window(rk_term channel) {
    return (uint32_t)rk__small_value(rk__field(channel, 2));
}

/* Takes over the elements. Fails with RK_CLOSED if `writer` is not the inport's writer, or
 * RK_NO_MEMORY. */
rk_status rk__inport_append(rk__inport *inport, rk__port_name writer, const rk__element *elements,
                            size_t count);

/* Sends the DATA that ends an inport anywhere, with an outcome other than RK_OK. */
void rk__inport_end(rk__port_name name, int64_t outport, rk_status outcome, rk_term reason);

/* Tells an inport anywhere which PE its writer is going to be on, so that the inport fails if that
 * PE is lost. */
void rk__inport_expect(rk__port_name name, rk_pe pe);

/* Gives the inport a guard: a process that is killed once the inport has a writer or needs none. */
void rk__inport_guard(rk__inport *inport, rk_term guard);

/* Waits until `placeholder` can be read, and says whether it is a stream or one value. Fails with
 * RK_CANCELLED. */
rk_status rk__await_kind(rk_proc *self, rk_term placeholder, bool *is_stream);

rk__pe_handler rk__on_connect, rk__on_withdraw, rk__on_data, rk__on_constr;

/* Fails the inports whose writer was on `pe`. */
void rk__inports_lose(rk_pe pe);

size_t rk__inport_count(void);

/* Frees the inports that are left at the end, which only hold each other. */
void rk__inports_stop(void);

#endif
