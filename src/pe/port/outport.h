/* outport.h: a process's connection to an inport, on any PE.
 *
 * The process owns it, from connecting until it fills or ends the channel or itself ends. Messages
 * for it find it by id, in constant time, until its output is no longer wanted.
 * Design: docs/design/pes.md
 */
#ifndef RK_PE_PORT_OUTPORT_H
#define RK_PE_PORT_OUTPORT_H

#include "pe/codec/pack.h"
#include "pe/port/inport.h"
#include "platform/lock.h"

typedef struct rk__outport {
    struct rk__outport *next; /* the owner's, for rk__table_chain: its target has the same id */
    rk__listing listing;
    rk__port_name target;
    uint32_t window;
    rk_term owner;

    /* The owner's. */
    rk__inport *local;         /* the target, pinned, if it is on this PE */
    uint64_t spent, overdraft; /* credits */
    bool has_elements;

    /* Relaxed: they carry no other data, and a notification follows each change. */
    _Atomic uint64_t granted; /* credits */
    _Atomic int64_t label;    /* the last STALL */
    _Atomic bool unwanted;

    RK_SPIN_LOCK(RK_RANK_OUTPORT) lock; /* guards `writer` */
    struct rk__writer *writer;          /* null once the outport is no longer counted there */

    RK_SPIN_LOCK(RK_RANK_OUTPORT_BATCH) batch_lock; /* guards the rest */
    rk__packet batch; /* elements that have not been sent to another PE yet */
    bool batch_taken; /* the owner is using `batch` without the lock */
    bool flush_asked; /* of the PE service */
} rk__outport;

/* For the owner. */

/* The outport of `self` for `channel`, or null. */
rk__outport *rk__outport_find(rk_proc *self, rk_term channel);

/* The outport of `self` for `channel`, which is connected now if there was none. Ends `self` if
 * memory has run out. */
rk__outport *rk__outport_connect(rk_proc *self, rk_term channel);

static inline bool rk__outport_is_wanted(rk__outport *outport) {
    return !atomic_load_explicit(&outport->unwanted, memory_order_relaxed);
}

static inline bool rk__outport_has_credit(rk__outport *outport) {
    return outport->spent <
           atomic_load_explicit(&outport->granted, memory_order_relaxed) + outport->overdraft;
}

/* Waits until the outport has credit or is unwanted, without deadlock in a ring; see stall.c.
 * Returns RK_OK, RK_TIMEOUT or RK_CANCELLED. */
rk_status rk__await_credit(rk_proc *self, rk__outport *outport, int64_t deadline);

/* Adds an element whatever the credit. Fails as rk__pack, or with RK_CLOSED. */
rk_status rk__outport_put(rk_proc *self, rk__outport *outport, rk_term element);

/* Sends the batch now. */
void rk__outport_flush(rk__outport *outport);

/* Frees the outport, and tells nobody. */
void rk__outport_drop(rk_proc *self, rk__outport *outport);

/* Ends the channel with an outcome other than RK_OK, and frees the outport. */
void rk__outport_end(rk_proc *self, rk__outport *outport, rk_status outcome, rk_term reason);

/* As rk__outport_end, whether or not `self` is connected to `channel`. */
void rk__channel_end(rk_proc *self, rk_term channel, rk_status outcome, rk_term reason);

/* Kills `self` if it is a producer, and none of its output is wanted. */
void rk__retire_if_unwanted(rk_proc *self);

/* For `proc`, or whoever has created it and not yet started it: has `channel` fail if the process
 * ends abnormally while nobody is connected. If there is no memory to record this, the channel
 * fails and the process is killed at once. */
void rk__answer_for(rk_proc *proc, rk_term channel);

/* For any thread. */

void rk__outport_terminate(uint64_t id);
void rk__outport_flush_by_id(uint64_t id);
rk__pe_handler rk__on_credit, rk__on_stall;

/* Terminates the outports that lead to `pe`. */
void rk__outports_lose(rk_pe pe);

size_t rk__outport_count(void);
void rk__outports_stop(void);

#endif
