/* shard.c: see shard.h. */
#include "memory/shard.h"

/* Sequentially consistent: it is raised before a shard is first used. */
static _Atomic unsigned highest;

void rk__shard_choose(unsigned scheduler) {
    unsigned shard = scheduler % RK_SHARDS, seen = atomic_load(&highest);
    while (seen < shard && !atomic_compare_exchange_weak(&highest, &seen, shard)) {
    }
    rk__thread_self()->shard = shard;
}

unsigned rk__shards_used(void) {
    return atomic_load(&highest) + 1;
}

uint64_t rk__counter_total(rk__counter *counter) {
    uint64_t total = 0;
    for (unsigned shard = 0; shard < rk__shards_used(); shard++)
        total += atomic_load(&counter->shards[shard].count);
    return total;
}
