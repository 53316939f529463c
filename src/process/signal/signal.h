/* signal.h: everything that passes between processes, as one type, and the way to other nodes.
 *
 * A signal for a local process takes effect at once, on the sender's thread, under the receiver's
 * lock: it changes the receiver's links, queues a message, or marks it as killed. So signals need
 * no queue of their own, keep their order with messages, and never wake a process that would only
 * go back to waiting.
 */
#ifndef RK_PROCESS_SIGNAL_SIGNAL_H
#define RK_PROCESS_SIGNAL_SIGNAL_H

#include "process/process.h"

typedef enum {
    RK_SIGNAL_MESSAGE, /* `to` is a pid, an alias or {Name, Node} */
    RK_SIGNAL_LINK,
    RK_SIGNAL_UNLINK,
    RK_SIGNAL_EXIT,      /* as from rk_send_exit */
    RK_SIGNAL_LINK_EXIT, /* a linked process has ended */
    RK_SIGNAL_MONITOR,   /* `to` is a pid or, on another node, {Name, Node} */
    RK_SIGNAL_DEMONITOR,
    RK_SIGNAL_DOWN /* `from` may be RK_NONE if the pid of a name was never learnt */
} rk__signal_kind;

/* Its terms are the sender's, and may lie outside any heap. */
typedef struct {
    rk__signal_kind kind;
    rk_term from, to;
    /* Of a monitor: an RK_IMM_REF. A router stands one in for a remote one. For a message that is
     * routed, it is RK_NONE unless the message is a reply. */
    rk_term ref;
    rk_term payload; /* the message or the reason */
} rk__signal;

/* Applies a signal to a local pid or alias, past any bound. Any thread may call. Fails, with no
 * effect, with RK_NO_MEMORY or RK_NOPROC; a router answers a LINK or MONITOR that got RK_NOPROC
 * with `noproc`. */
RK_API rk_status rk__signal_deliver(const rk__signal *signal);

/* As rk__signal_deliver, but never delayed, even in seeded mode. */
rk_status rk__signal_apply(const rk__signal *signal);

/* As rk__signal_deliver, for a router: a message to a pid can overflow the mailbox, as
 * rk__bound_post says. */
RK_API rk_status rk__signal_from_peer(const rk__signal *signal);

/* As rk__signal_deliver, for a process that reads a connection. A message to a pid heeds the bound
 * of the mailbox, and can fail, as rk__bound_admit says. */
RK_API rk_status rk__signal_admit(rk_proc *self, const rk__signal *signal, size_t backlog,
                                  int64_t patience);

/* Carries signals to some other nodes: rk__pe_router to PEs, and rk__erlang_router to Erlang nodes.
 * A router sees every link and monitor that crosses to its nodes, and must deliver the
 * RK_SIGNAL_LINK_EXIT or RK_SIGNAL_DOWN of each if a node is lost. */
typedef struct {
    bool (*serves)(rk_term node);
    /* `self` is the sending process, or relays for one on another PE. For a message it may wait
     * until `deadline`, and then return RK_TIMEOUT or RK_CANCELLED. Other signals always go
     * through, and may come from a process that has already left the table and freed its heap.
     * Returns RK_NOCONNECTION if it has not taken the signal on, or RK_NO_MEMORY. */
    rk_status (*send)(rk_proc *self, rk_term node, const rk__signal *signal, int64_t deadline);
    /* May be null. At shutdown, before the last processes are killed, it is called until it says
     * that what it took on has gone out, or the grace period is over. */
    bool (*leave)(void);
    /* Only of the router to PEs: see rk__signal_pass. */
    rk_status (*pass)(const rk__signal *signal);
    /* Only of the router to Erlang: ends, with `noconnection`, the links and monitors between
     * `node` and the processes of a PE that is lost. */
    void (*lose_pe)(rk_proc *self, rk_term node, int32_t pe);
} rk__router;

/* Routers are asked in the order added, and stay until the runtime stops. At most four; adding
 * one again, as only one thread at a time may, changes nothing. */
RK_API void rk__add_router(const rk__router *router);
void rk__routers_clear(void);

/* Calls each `leave`, and returns whether all are done. */
bool rk__routers_leave(void);

/* The node of a pid, alias, reference or {Name, Node} that is not of this one; else RK_NONE. For a
 * pid or alias of another PE, it is that PE's number. */
RK_API rk_term rk__remote_node(rk_term destination);

static inline bool rk__is_remote(rk_term destination) {
    return !rk__is_none(rk__remote_node(destination));
}

/* Sends a signal to another node. */
rk_status rk__route(rk_proc *self, const rk__signal *signal, int64_t deadline);

/* As rk__signal_deliver, for a signal from an Erlang node that is not a message. If it is for a
 * process of another PE it is passed on there, and RK_NOPROC means that the PE is gone. An UNLINK
 * with a payload is the answer to that process's own, whose id the payload is. */
RK_API rk_status rk__signal_pass(const rk__signal *signal);

/* Delivers or routes a signal that is not a message. */
rk_status rk__signal_send(rk_proc *self, const rk__signal *signal);

/* A tuple in a local array of `count + 1` words, for a message that is copied at once. */
#define RK_LOCAL_TUPLE(count, ...)                                                                 \
    rk__boxed_at((rk_term[(count) + 1]){{rk__header(RK_BOX_TUPLE, count, 0)}, __VA_ARGS__})

#endif
