/* shard.h: which copy of a sharded structure the calling thread uses.
 *
 * What every scheduler would otherwise lock or write comes in RK_SHARDS copies. A thread uses that
 * of the scheduler that it last served, and any other thread uses the first. A copy is still safe
 * for any thread, so the choice affects only speed. Design: docs/design/scaling.md
 */
#ifndef RK_MEMORY_SHARD_H
#define RK_MEMORY_SHARD_H

#include "platform/thread.h"

#include <stdatomic.h>

#define RK_SHARDS 64

static inline unsigned rk__shard(void) {
    const rk__thread *thread = rk__thread_self();
    return thread ? thread->shard : 0;
}

/* Has the calling thread of the runtime use the shard of this scheduler. */
void rk__shard_choose(unsigned scheduler);

/* How many shards, from the first on, have ever been used. */
unsigned rk__shards_used(void);

/* A relaxed addition with no atomic read-modify-write, for a count that one thread at a time
 * writes.
 */
static inline void rk__add_as_only_writer(_Atomic uint64_t *count, int64_t change) {
    uint64_t before = atomic_load_explicit(count, memory_order_relaxed);
    atomic_store_explicit(count, before + (uint64_t)change, memory_order_relaxed);
}

/* A count that many threads add to, and few read. Zeroed, it is zero. */
typedef struct {
    struct {
        _Alignas(RK_CACHE_LINE) _Atomic uint64_t count;
    } shards[RK_SHARDS];
} rk__counter;

/* These two are sequentially consistent. A total has every addition that came before the call. */
static inline void rk__counter_add(rk__counter *counter) {
    atomic_fetch_add(&counter->shards[rk__shard()].count, 1);
}

uint64_t rk__counter_total(rk__counter *counter);

/* For a statistic that may lose a count when two threads have one shard. */
static inline void rk__counter_add_roughly(rk__counter *counter) {
    rk__add_as_only_writer(&counter->shards[rk__shard()].count, 1);
}

#endif
