/* slots.h: a table of equal records, named by ids that do not come back.
 *
 * An id is a slot's index and its generation, which goes up each time the slot is freed. A slot's
 * memory stays mapped for the life of the table, so any thread may look at the slot of any id at
 * any time; it then checks, in the record, that the id is still current. A slot that is not in use
 * holds what its last user left, or zeros.
 */
#ifndef RK_MEMORY_SLOTS_H
#define RK_MEMORY_SLOTS_H

#include "platform/lock.h"
#include "platform/thread.h"

#define RK_GENERATION_BITS 20
#define RK_GENERATION_MAX (((uint64_t)1 << RK_GENERATION_BITS) - 1)
#define RK_SLOTS_MAX ((size_t)1 << 26)
#define RK_CHUNK_SLOTS ((size_t)1 << 14)

typedef struct rk__slots {
    _Atomic(char *) chunks[RK_SLOTS_MAX / RK_CHUNK_SLOTS];
    size_t record_size, limit;
    unsigned cache;      /* which of a thread's caches is for this table */
    uint32_t cache_size; /* zero where the limit is small, so that it is exact */

    _Alignas(RK_CACHE_LINE) RK_SPIN_LOCK(RK_RANK_SLOTS) lock;
    size_t groups, taken;
    struct rk__slot_group *open;  /* groups with a free slot */
    struct rk__slot_group *empty; /* groups to trim */
} rk__slots;

/* No thread may be using the table while it is initialised or destroyed. */
void rk__slots_init(rk__slots *slots, size_t record_size, size_t limit, unsigned cache);
void rk__slots_destroy(rk__slots *slots);

rk_status rk__slots_take_slow(rk__slots *slots, uint64_t *id);
void rk__slots_give_slow(rk__slots *slots, uint64_t id);

/* Takes a free slot; its id is never zero. Fails with RK_LIMIT or RK_NO_MEMORY. The caller is a
 * thread of the runtime. */
static inline rk_status rk__slots_take(rk__slots *slots, uint64_t *id) {
    rk__slot_cache *cache = &rk__thread_self()->slots[slots->cache];
    if (RK_UNLIKELY(cache->count == 0))
        return rk__slots_take_slow(slots, id);
    *id = cache->ids[--cache->count];
    return RK_OK;
}

static inline void rk__slots_give(rk__slots *slots, uint64_t id) {
    rk__slot_cache *cache = &rk__thread_self()->slots[slots->cache];
    if (RK_LIKELY(cache->count < slots->cache_size && (~id & RK_GENERATION_MAX) != 0)) {
        cache->table = slots;
        cache->ids[cache->count++] = id + 1;
    } else {
        rk__slots_give_slow(slots, id);
    }
}

static inline size_t rk__slot_index(uint64_t id) {
    return (id >> RK_GENERATION_BITS) & (RK_SLOTS_MAX - 1);
}

/* Whether a number from outside is safe to look up as an id. Generation 0 is not, since it is the
 * state of a free record. */
static inline bool rk__is_slot_id(uint64_t id) {
    return id >> RK_GENERATION_BITS < RK_SLOTS_MAX && (id & RK_GENERATION_MAX) != 0;
}

/* The record at `index`, or null if the table never reached it. `record_size` is the table's. */
static inline void *rk__slot_at(rk__slots *slots, size_t index, size_t record_size) {
    /* Acquire pairs with the release that publishes a chunk. */
    char *chunk =
        atomic_load_explicit(&slots->chunks[index / RK_CHUNK_SLOTS], memory_order_acquire);
    return RK_LIKELY(chunk) ? chunk + index % RK_CHUNK_SLOTS * record_size : NULL;
}

/* The first index from `index` on that may be in use, or RK_SLOTS_MAX. */
size_t rk__slots_next(rk__slots *slots, size_t index);

/* Returns a thread's cached slots to their table. */
void rk__slots_flush(rk__slot_cache *cache);

/* Returns the slots that the shards keep to their tables. */
void rk__slots_drain(void);

/* Gives some wholly free memory back to the system. False if there was none. */
bool rk__slots_trim(rk__slots *slots);

#endif
