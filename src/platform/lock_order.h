/* lock_order.h: the order in which the runtime's locks are taken, and the check of it.
 *
 * Every lock has a rank. A thread may wait for a lock only if it ranks after every lock that the
 * thread holds, which rules out deadlock. The checked variety keeps a list of each thread's locks,
 * and aborts at the first that is out of order. Design: docs/design/locks.md.
 */
#ifndef RK_PLATFORM_LOCK_ORDER_H
#define RK_PLATFORM_LOCK_ORDER_H

#include "platform/compiler.h"

/* Outermost first, each with what it guards. */
#define RK_LOCK_RANKS(X)                                                                           \
    X(METERING)             /* the count of commands that keep the meters on */                    \
    X(TELEMETRY_CONTROL)    /* telemetry's settings and outputs */                                 \
    X(INSPECTOR)            /* the inspector's clients */                                          \
    X(STRETCH_LOG)          /* long stretches that await a backtrace */                            \
    X(CAPTURE)              /* the taking of a backtrace */                                        \
    X(SAMPLE_SIGNAL)        /* the sampler's signal */                                             \
    X(TABLES)               /* the list of shared tables */                                        \
    X(TABLE_RESIZING)       /* one table's resizing */                                             \
    X(TABLE_ROWS)           /* one table's rows */                                                 \
    X(TABLE_GARBAGE)        /* retired rows */                                                     \
    X(TABLE_CHORE)          /* tables' background work */                                          \
    X(GROUP)                /* a shard of the process groups */                                    \
    X(OFFLOAD_POOL)         /* a pool's jobs */                                                    \
    X(SUBPROCESS_STARTS)    /* subprocesses that are starting */                                   \
    X(OS_SIGNALS)           /* subscriptions to signals */                                         \
    X(DESCRIPTORS)          /* waits for descriptors */                                            \
    X(SOCKET)               /* one socket; a listener may be held with one that it has accepted */ \
    X(ERLANG_SETUP)         /* incoming handshakes, or the warnings given */                       \
    X(ERLANG_CONNECTION)    /* one connection's outbox and links */                                \
    X(ERLANG_CONNECTIONS)   /* the list of connections, or one shard of it */                      \
    X(ERLANG_CALLS)         /* calls of exported functions */                                      \
    X(ERLANG_WATCHERS)      /* node monitors */                                                    \
    X(PE_FUNCTIONS)         /* registered functions */                                             \
    X(PE_WORKERS)           /* workers' settings */                                                \
    X(PE_GATEWAY)           /* changes of gateway */                                               \
    X(PE_SOCKETS)           /* the list of sockets */                                              \
    X(PE_CREDITS)           /* what may be sent to one PE's bounded mailboxes */                   \
    X(PE_LINKS)             /* one PE's link table */                                              \
    X(PE_RELAYS)            /* the queues for Erlang nodes */                                      \
    X(OUTPORT_BATCH)        /* an outport's unsent elements */                                     \
    X(OUTPORT)              /* an outport's writer */                                              \
    X(PE_PEERS)             /* the list of PEs */                                                  \
    X(PE_PEER)              /* one PE's exports and imports */                                     \
    X(PORT_DIRECTORY_SHARD) /* ports by id */                                                      \
    X(INPORT)               /* one inport */                                                       \
    X(PE_ROUTES)            /* routes to workers */                                                \
    X(PE_LOSSES)            /* the PEs that are lost */                                            \
    X(PE_WIRE)              /* one wire's queue */                                                 \
    X(PE_SERVICE)           /* the service's requests */                                           \
    X(INSPECTOR_RELAY)      /* snapshots that are awaited from other PEs */                        \
    X(ERRANDS)              /* the errands of inspection */                                        \
    X(LOG_QUEUE)            /* the log's queue */                                                  \
    X(LOG_RATE)             /* the log's limit on the rate */                                      \
    X(WHEEL)                /* one timer wheel */                                                  \
    X(PROCESS)              /* a process's state, outer queue and links; two in address order */   \
    X(LANE)                 /* one lane of a mailbox */                                            \
    X(LANE_SETS)            /* the stock of lanes */                                               \
    X(EXPORTED_RESOURCES)   /* resources known to other nodes */                                   \
    X(CONSTANTS)            /* frozen terms */                                                     \
    X(POLLER)               /* watched descriptors */                                              \
    X(SEEDED_GATE)          /* entry to a seeded run */                                            \
    X(GUESTS)               /* the guest threads */                                                \
    X(WORKERS)              /* spares and hand-offs */                                             \
    X(HELD_TASKS)           /* tasks held back at the limit of threads */                          \
    X(STACK)                /* one shared stack */                                                 \
    X(STACK_STOCK)          /* a shard's free stacks */                                            \
    X(STACK_POOL)           /* all other free stacks */                                            \
    X(RUN_QUEUE)            /* one run queue */                                                    \
    X(SCHEDULER_WAKING)     /* the waking of a scheduler */                                        \
    X(METER_REGISTRY)       /* the list of meters */                                               \
    X(METER_SHARD)          /* one meter's samples */                                              \
    X(LABELS)               /* interned labels */                                                  \
    X(TELEMETRY_WRITER)     /* the outputs being written */                                        \
    X(EVENT_BUFFERS)        /* buffered events */                                                  \
    X(STRING_TABLE)         /* additions to a table of interned strings, such as atoms */          \
    X(SLOT_STOCK)           /* a shard's free slots of processes or timers */                      \
    X(SLOTS)                /* all other free slots */                                             \
    X(DEPOT)                /* a shard's free objects of one size */                               \
    X(PAGES)                /* segments and pages */

#define RK__RANK(name) RK_RANK_##name,
typedef enum {
    RK_RANK_NONE,
    RK_LOCK_RANKS(RK__RANK)
} rk__rank;
#undef RK__RANK

RK_API void rk__order_check(rk__rank rank);
RK_API void rk__order_push(const void *lock, rk__rank rank);
RK_API void rk__order_pop(const void *lock);
RK_API void rk__order_check_unlocked(const char *work, bool foreign);

/* A lock calls these three. One that is only tried cannot deadlock, and skips the first. */

static inline void rk__note_locking(rk__rank rank) {
    if (RK_CHECKED)
        rk__order_check(rank);
}

static inline void rk__note_locked(const void *lock, rk__rank rank) {
    if (RK_CHECKED)
        rk__order_push(lock, rank);
}

static inline void rk__note_unlocked(const void *lock) {
    if (RK_CHECKED)
        rk__order_pop(lock);
}

/* Asserts that the calling thread holds no lock. `work` names what it is about to do. */
static inline void rk__assert_unlocked(const char *work) {
    if (RK_CHECKED)
        rk__order_check_unlocked(work, false);
}

/* Call this before foreign work: a user's function, a copy of unbounded size, or a write that can
 * block. It asserts that the calling thread holds no lock, and is not a service thread. */
static inline void rk__assert_may_block(const char *work) {
    if (RK_CHECKED)
        rk__order_check_unlocked(work, true);
}

/* Marks the calling thread as a service thread: one that every process relies on to be prompt. */
void rk__become_service_thread(const char *name);
bool rk__on_service_thread(void);

#endif
