/* lock_order.h: the order in which the runtime's locks are taken, and the check of it.
 *
 * Every lock has a rank. A thread may wait for a lock only if it ranks after every lock that the
 * thread holds, which rules out deadlock. The checked variety keeps a list of each thread's locks,
 * and aborts at the first that is out of order. Design: docs/design/locks.md.
 */
#ifndef RK_PLATFORM_LOCK_ORDER_H
#define RK_PLATFORM_LOCK_ORDER_H

#include "platform/compiler.h"

/* Outermost first. */
#define RK_LOCK_RANKS(X)                                                                           \
    X(METERING)                                                                                    \
    X(TELEMETRY_CONTROL)                                                                           \
    X(INSPECTOR)                                                                                   \
    X(STRETCH_LOG)                                                                                 \
    X(CAPTURE)                                                                                     \
    X(SAMPLE_SIGNAL)                                                                               \
    X(TABLES)                                                                                      \
    X(TABLE_RESIZING)                                                                              \
    X(TABLE_ROWS)                                                                                  \
    X(TABLE_GARBAGE)                                                                               \
    X(TABLE_CHORE)                                                                                 \
    X(GROUP)                                                                                       \
    X(OFFLOAD_POOL)                                                                                \
    X(SUBPROCESS_STARTS)                                                                           \
    X(OS_SIGNALS)                                                                                  \
    X(DESCRIPTORS)                                                                                 \
    X(SOCKET)                                                                                      \
    X(ERLANG_SETUP)                                                                                \
    X(ERLANG_CONNECTION)                                                                           \
    X(ERLANG_CONNECTIONS)                                                                          \
    X(ERLANG_CALLS)                                                                                \
    X(ERLANG_WATCHERS)                                                                             \
    X(PE_FUNCTIONS)                                                                                \
    X(PE_WORKERS)                                                                                  \
    X(PE_GATEWAY)                                                                                  \
    X(PE_SOCKETS)                                                                                  \
    X(PE_CREDITS)                                                                                  \
    X(PE_LINKS)                                                                                    \
    X(PE_RELAYS)                                                                                   \
    X(OUTPORT_BATCH)                                                                               \
    X(OUTPORT)                                                                                     \
    X(PE_PEERS)                                                                                    \
    X(PE_PEER)                                                                                     \
    X(PORT_DIRECTORY_SHARD)                                                                        \
    X(INPORT)                                                                                      \
    X(PE_ROUTES)                                                                                   \
    X(PE_LOSSES)                                                                                   \
    X(PE_WIRE)                                                                                     \
    X(PE_SERVICE)                                                                                  \
    X(INSPECTOR_RELAY)                                                                             \
    X(ERRANDS)                                                                                     \
    X(LOG_QUEUE)                                                                                   \
    X(LOG_RATE)                                                                                    \
    X(WHEEL)                                                                                       \
    X(PROCESS)                                                                                     \
    X(LANE)                                                                                        \
    X(LANE_SETS)                                                                                   \
    X(EXPORTED_RESOURCES)                                                                          \
    X(CONSTANTS)                                                                                   \
    X(POLLER)                                                                                      \
    X(SEEDED_GATE)                                                                                 \
    X(GUESTS)                                                                                      \
    X(WORKERS)                                                                                     \
    X(HELD_TASKS)                                                                                  \
    X(STACK)                                                                                       \
    X(STACK_STOCK)                                                                                 \
    X(STACK_POOL)                                                                                  \
    X(RUN_QUEUE)                                                                                   \
    X(SCHEDULER_WAKING)                                                                            \
    X(METER_REGISTRY)                                                                              \
    X(METER_SHARD)                                                                                 \
    X(LABELS)                                                                                      \
    X(TELEMETRY_WRITER)                                                                            \
    X(EVENT_BUFFERS)                                                                               \
    X(STRING_TABLE)                                                                                \
    X(SLOT_STOCK)                                                                                  \
    X(SLOTS)                                                                                       \
    X(DEPOT)                                                                                       \
    X(PAGES)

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
