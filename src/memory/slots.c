/* slots.c: slots in groups of 64, and groups in chunks.
 *
 * A free slot is in a thread's cache, in the stock of a shard, or in its group. Only the last is
 * under the table's lock, so bursts of up to a stock's size involve no other scheduler.
 *
 * A slot whose generations are spent is retired. Retired slots start again only when the whole
 * table has been used, so an id comes back after about 2^46 others.
 */
#include "memory/slots.h"

#include "memory/pool.h"
#include "memory/shard.h"

#include <string.h>

enum {
    GROUP_SLOTS = 64,
    CHUNK_GROUPS = RK_CHUNK_SLOTS / GROUP_SLOTS,
    EXACT_LIMIT = 1 << 16,
    TRIM_GROUPS = 64,
    STOCK_SLOTS = 1024,
    STOCK_STEP = 256 /* slots that pass between a stock and the table at once */
};

typedef struct rk__slot_group {
    struct rk__slot_group *next_open, *next_empty;
    uint64_t free, retired; /* a bit for each slot */
    uint32_t first;         /* the index of its slot 0 */
    bool listed_empty;
    uint32_t generations[GROUP_SLOTS]; /* of the free slots */
} group;

typedef struct {
    _Alignas(RK_CACHE_LINE) RK_SPIN_LOCK(RK_RANK_SLOT_STOCK) lock;
    size_t count;
    rk__slots *table;          /* set while `count` is not zero */
    uint64_t ids[STOCK_SLOTS]; /* the last is used first */
} stock;

static stock stocks[RK_SLOT_TABLES][RK_SHARDS];

/* A chunk is its records, then its groups. */
static size_t records_size(const rk__slots *slots) {
    return RK_CHUNK_SLOTS * slots->record_size;
}

static size_t chunk_size(const rk__slots *slots) {
    return records_size(slots) + CHUNK_GROUPS * sizeof(group);
}

static group *group_of(rk__slots *slots, size_t index) {
    char *chunk = rk__slot_at(slots, index - index % RK_CHUNK_SLOTS, slots->record_size);
    return (group *)(chunk + records_size(slots)) + index % RK_CHUNK_SLOTS / GROUP_SLOTS;
}

void rk__slots_init(rk__slots *slots, size_t record_size, size_t limit, unsigned cache) {
    slots->record_size = record_size;
    slots->limit = limit;
    slots->cache = cache;
    slots->cache_size = limit < EXACT_LIMIT ? 0 : RK_SLOT_CACHE;
}

void rk__slots_destroy(rk__slots *slots) {
    for (unsigned shard = 0; shard < rk__shards_used(); shard++)
        stocks[slots->cache][shard].count = 0;
    for (size_t i = 0; i * CHUNK_GROUPS < slots->groups; i++)
        rk__os_unmap(atomic_exchange_explicit(&slots->chunks[i], NULL, memory_order_relaxed),
                     chunk_size(slots));
    slots->groups = slots->taken = 0;
    slots->open = slots->empty = NULL;
}

/* Frees the slots of `mask`, each at its first generation. */
static void open_slots(rk__slots *slots, group *into, uint64_t mask) {
    for (size_t i = 0; i < GROUP_SLOTS; i++)
        if (mask >> i & 1)
            into->generations[i] = 1;
    into->free = mask;
    into->retired = 0;
    into->next_open = slots->open;
    slots->open = into;
}

static rk_status add_group(rk__slots *slots) {
    size_t first = slots->groups * GROUP_SLOTS;
    if (first == RK_SLOTS_MAX) {
        for (size_t index = 0; index < RK_SLOTS_MAX; index += GROUP_SLOTS) {
            group *spent = group_of(slots, index);
            if (spent->retired)
                open_slots(slots, spent, spent->retired);
        }
        return slots->open ? RK_OK : RK_LIMIT;
    }
    if (rk__pool_injected_fault())
        return RK_NO_MEMORY;
    if (first % RK_CHUNK_SLOTS == 0) {
        const size_t huge_page = (size_t)2 << 20;
        char *chunk = rk__os_map(chunk_size(slots), first > 0 ? huge_page : 0);
        if (!chunk)
            return RK_NO_MEMORY;
        rk__os_use_huge_pages(chunk, records_size(slots), first > 0);
        atomic_store_explicit(&slots->chunks[first / RK_CHUNK_SLOTS], chunk, memory_order_release);
    }
    slots->groups++;
    group *added = group_of(slots, first);
    added->first = (uint32_t)first;
    open_slots(slots, added, ~(uint64_t)0);
    return RK_OK;
}

static uint64_t take_one(rk__slots *slots) {
    group *from = slots->open;
    unsigned bit = (unsigned)__builtin_ctzll(from->free);
    from->free &= from->free - 1;
    if (!from->free)
        slots->open = from->next_open;
    slots->taken++;
    return (uint64_t)(from->first + bit) << RK_GENERATION_BITS | from->generations[bit];
}

/* Returns a slot at the generation of `id`, or retires it. */
static void put_back(rk__slots *slots, uint64_t id, bool retire) {
    size_t index = rk__slot_index(id);
    group *to = group_of(slots, index);
    uint64_t bit = (uint64_t)1 << index % GROUP_SLOTS;
    slots->taken--;
    if (retire) {
        to->retired |= bit;
    } else {
        if (!to->free) {
            to->next_open = slots->open;
            slots->open = to;
        }
        to->free |= bit;
        to->generations[index % GROUP_SLOTS] = (uint32_t)(id & RK_GENERATION_MAX);
    }
    if (!~(to->free | to->retired) && !to->listed_empty) {
        to->listed_empty = true;
        to->next_empty = slots->empty;
        slots->empty = to;
    }
}

/* Takes between one and `most` slots from the table, and stores their ids with the lowest last, so
 * that memory is touched in order. */
static rk_status take_from_table(rk__slots *slots, uint64_t *ids, size_t most, size_t *count) {
    rk_status status = RK_OK;
    size_t left = most;
    rk__lock_acquire(&slots->lock);
    while (left > 0 && status == RK_OK) {
        if (slots->taken >= slots->limit)
            status = RK_LIMIT;
        else if (slots->open)
            ids[--left] = take_one(slots);
        else if (left < most && slots->groups % CHUNK_GROUPS == 0)
            break; /* a chunk is mapped only for a slot that is needed now */
        else
            status = add_group(slots);
    }
    rk__lock_release(&slots->lock);
    *count = most - left;
    memmove(ids, ids + left, *count * sizeof *ids);
    return *count > 0 ? RK_OK : status;
}

/* Returns the `count` oldest slots of a locked stock to its table. */
static void shrink(stock *from, size_t count) {
    if (count == 0)
        return;
    rk__lock_acquire(&from->table->lock);
    for (size_t i = 0; i < count; i++)
        put_back(from->table, from->ids[i], false);
    rk__lock_release(&from->table->lock);
    from->count -= count;
    memmove(from->ids, from->ids + count, from->count * sizeof *from->ids);
}

/* Returns whether any stock had a slot. */
static bool drain(stock *all) {
    bool any = false;
    for (stock *from = all; from < all + rk__shards_used(); from++) {
        rk__lock_acquire(&from->lock);
        any |= from->count > 0;
        shrink(from, from->count);
        rk__lock_release(&from->lock);
    }
    return any;
}

void rk__slots_drain(void) {
    for (size_t table = 0; table < RK_SLOT_TABLES; table++)
        drain(stocks[table]);
}

static rk_status refill(rk__slots *slots, rk__slot_cache *cache) {
    stock *from = &stocks[slots->cache][rk__shard()];
    rk__lock_acquire(&from->lock);
    from->table = cache->table = slots;
    rk_status status =
        from->count > 0 ? RK_OK : take_from_table(slots, from->ids, STOCK_STEP, &from->count);
    cache->count = (uint32_t)rk__min(from->count, slots->cache_size / 2);
    from->count -= cache->count;
    memcpy(cache->ids, from->ids + from->count, cache->count * sizeof *cache->ids);
    rk__lock_release(&from->lock);
    return status;
}

rk_status rk__slots_take_slow(rk__slots *slots, uint64_t *id) {
    if (slots->cache_size == 0)
        return take_from_table(slots, id, 1, &(size_t){0});
    rk__slot_cache *cache = &rk__thread_self()->slots[slots->cache];
    rk_status status = refill(slots, cache);
    for (bool any = true; status == RK_LIMIT && any; status = refill(slots, cache))
        any = drain(stocks[slots->cache]);
    if (status == RK_OK)
        *id = cache->ids[--cache->count];
    return status;
}

void rk__slots_give_slow(rk__slots *slots, uint64_t id) {
    bool spent = (id & RK_GENERATION_MAX) == RK_GENERATION_MAX;
    if (spent || slots->cache_size == 0) {
        rk__lock_acquire(&slots->lock);
        put_back(slots, spent ? id : id + 1, spent);
        rk__lock_release(&slots->lock);
        return;
    }
    rk__slot_cache *cache = &rk__thread_self()->slots[slots->cache];
    stock *to = &stocks[slots->cache][rk__shard()];
    uint32_t half = cache->count / 2;
    cache->count -= half;
    rk__lock_acquire(&to->lock);
    to->table = slots;
    if (to->count + half > STOCK_SLOTS)
        shrink(to, STOCK_STEP);
    memcpy(to->ids + to->count, cache->ids + cache->count, half * sizeof *to->ids);
    to->count += half;
    rk__lock_release(&to->lock);
    cache->ids[cache->count++] = id + 1;
}

void rk__slots_flush(rk__slot_cache *cache) {
    if (cache->count == 0)
        return;
    rk__lock_acquire(&cache->table->lock);
    while (cache->count > 0)
        put_back(cache->table, cache->ids[--cache->count], false);
    rk__lock_release(&cache->table->lock);
}

size_t rk__slots_next(rk__slots *slots, size_t index) {
    size_t found = RK_SLOTS_MAX;
    rk__lock_acquire(&slots->lock);
    for (; index < slots->groups * GROUP_SLOTS; index += GROUP_SLOTS - index % GROUP_SLOTS) {
        const group *in = group_of(slots, index);
        uint64_t taken = ~(in->free | in->retired) >> index % GROUP_SLOTS;
        if (taken) {
            found = index + (size_t)__builtin_ctzll(taken);
            break;
        }
    }
    rk__lock_release(&slots->lock);
    return found;
}

static void discard_records(rk__slots *slots, const group *empty) {
    size_t size = slots->record_size, first_of_chunk = empty->first - empty->first % RK_CHUNK_SLOTS;
    rk__os_use_huge_pages(rk__slot_at(slots, first_of_chunk, size), records_size(slots), false);
    rk__os_discard(rk__slot_at(slots, empty->first, size), GROUP_SLOTS * size);
}

bool rk__slots_trim(rk__slots *slots) {
    bool any = false;
    for (int i = 0; i < TRIM_GROUPS; i++) {
        rk__lock_acquire(&slots->lock);
        group *empty = slots->empty;
        if (empty) {
            slots->empty = empty->next_empty;
            empty->listed_empty = false;
            if (!~(empty->free | empty->retired))
                discard_records(slots, empty);
        }
        rk__lock_release(&slots->lock);
        if (!empty)
            break;
        any = true;
    }
    return any;
}
