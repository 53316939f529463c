/* private.c: the pool of private stacks, which grows and shrinks by slabs of adjacent stacks.
 *
 * Discarding a stack's pages leaves its page tables, which are a third of what an idle stack costs.
 * Only unmapping frees those, so the janitor unmaps a slab once all its stacks are free and cold.
 * No other thread frees a slab, so the janitor can read any stack's record without the lock.
 */
#include "memory/pool.h"
#include "memory/shard.h"
#include "sched/stack/pool.h"

#include <string.h>

enum {
    SLAB_STACKS = 15,
    STOCK_STACKS = 1024,
    /* A trim is a system call, so a round makes only so many, however many stacks have cooled. */
    TRIMS_PER_ROUND = 2048
};

typedef struct rk__stack_slab {
    _Alignas(2 * RK_CACHE_LINE) rk__node node;
    size_t count;
    rk__stack stacks[SLAB_STACKS];
} stack_slab;

_Static_assert(sizeof(stack_slab) == 2048, "the allocator aligns only a power of two to its size");

static struct {
    size_t limit, span, slab_stacks;
    bool has_stocks;
    /* The lock of `free` guards the rest, but for relaxed reads of `mapped` and `taken`. */
    _Alignas(RK_CACHE_LINE) rk__free_stacks free;
    rk__list slabs; /* the one that the janitor has left alone for longest is first */
    size_t slab_count;
    _Atomic uint64_t mapped;
    _Atomic uint64_t taken; /* by tasks, threads' caches and stocks */
} pool;

/* Stacks that a shard has lately freed, newest first, which spare its bursts the pool's lock. */
typedef struct {
    _Alignas(RK_CACHE_LINE) RK_SPIN_LOCK(RK_RANK_STACK_STOCK) lock;
    _Atomic uint64_t count; /* without the lock it is a hint */
    rk__stack *first;
} stock;

static stock stocks[RK_SHARDS];

static size_t count_of(_Atomic uint64_t *counter) {
    return atomic_load_explicit(counter, memory_order_relaxed);
}

size_t rk__private_stacks_count(void) {
    return count_of(&pool.mapped);
}

size_t rk__stacks_limit(void) {
    return pool.limit;
}

void rk__private_stacks_start(size_t limit, size_t span, size_t slab_stacks) {
    pool.has_stocks = limit >= RK_SMALLEST_CACHED_POOL;
    pool.limit = limit;
    pool.span = span;
    pool.slab_stacks = rk__min(slab_stacks, SLAB_STACKS);
}

static void free_slab(stack_slab *slab) {
    rk__stacks_unmap(slab->stacks, slab->count);
    rk__pool_free(slab, sizeof *slab);
}

void rk__private_stacks_stop(void) {
    while (pool.slabs.first)
        free_slab(RK_CONTAINER_OF(rk__list_pop(&pool.slabs), stack_slab, node));
    memset(&pool, 0, sizeof pool);
    memset(stocks, 0, rk__shards_used() * sizeof *stocks);
}

static stack_slab *new_slab(void) {
    stack_slab *slab = rk__pool_alloc(sizeof *slab);
    if (!slab)
        return NULL;
    slab->count = pool.slab_stacks;
    if (!rk__stacks_map(slab->stacks, slab->count, pool.span)) {
        rk__pool_free(slab, sizeof *slab);
        return NULL;
    }
    for (size_t i = 0; i < slab->count; i++)
        slab->stacks[i].slab = slab;
    return slab;
}

/* Adds a slab to the pool, for a caller that has already counted one stack as taken. */
static rk__stack *take_from_new_slab(void) {
    stack_slab *slab = new_slab();
    rk__lock_acquire(&pool.free.lock);
    if (slab) {
        rk__list_append(&pool.slabs, &slab->node);
        pool.slab_count++;
        rk__add_as_only_writer(&pool.mapped, (int64_t)slab->count);
        for (size_t i = 0; i < slab->count; i++)
            rk__free_stacks_add(&pool.free, &slab->stacks[i]);
    }
    rk__stack *stack = rk__free_stacks_take(&pool.free);
    if (!stack)
        rk__add_as_only_writer(&pool.taken, -1);
    rk__lock_release(&pool.free.lock);
    return stack;
}

static rk__stack *take_from_stock(stock *from) {
    if (count_of(&from->count) == 0)
        return NULL;
    rk__lock_acquire(&from->lock);
    rk__stack *stack = from->first;
    if (stack) {
        from->first = stack->next_free;
        rk__add_as_only_writer(&from->count, -1);
    }
    rk__lock_release(&from->lock);
    return stack;
}

/* A last resort, since shards that lived off each other would share their locks. */
static rk__stack *take_from_any_stock(void) {
    rk__stack *stack = NULL;
    for (unsigned shard = 0; !stack && shard < rk__shards_used(); shard++)
        stack = take_from_stock(&stocks[shard]);
    return stack;
}

static rk_status take_from_pool(size_t limit, rk__stack **stack) {
    if (count_of(&pool.taken) >= limit) /* spares the lock while millions of tasks overflow */
        return RK_LIMIT;
    rk__lock_acquire(&pool.free.lock);
    bool allowed = count_of(&pool.taken) < limit;
    if (allowed) {
        rk__add_as_only_writer(&pool.taken, 1);
        *stack = rk__free_stacks_take(&pool.free);
    }
    rk__lock_release(&pool.free.lock);
    if (!allowed)
        return RK_LIMIT;
    return *stack || (*stack = take_from_new_slab()) ? RK_OK : RK_NO_MEMORY;
}

rk_status rk__private_stack_take(bool past_limit, rk__stack **stack) {
    if ((*stack = take_from_stock(&stocks[rk__shard()])))
        return RK_OK;
    rk_status status = take_from_pool(past_limit ? SIZE_MAX : pool.limit, stack);
    return status == RK_OK || (*stack = take_from_any_stock()) ? RK_OK : status;
}

static void give_to_pool(rk__stack *stack) {
    rk__lock_acquire(&pool.free.lock);
    rk__free_stacks_add(&pool.free, stack);
    rk__add_as_only_writer(&pool.taken, -1);
    rk__lock_release(&pool.free.lock);
}

void rk__private_stack_give(rk__stack *stack) {
    stock *to = &stocks[rk__shard()];
    if (!pool.has_stocks || count_of(&to->count) >= STOCK_STACKS) {
        give_to_pool(stack);
        return;
    }
    rk__lock_acquire(&to->lock);
    stack->next_free = to->first;
    to->first = stack;
    rk__add_as_only_writer(&to->count, 1);
    rk__lock_release(&to->lock);
}

/* Moves to the pool the stacks of a stock that have not run since the janitor's last round. */
static bool age_stock(stock *from) {
    rk__lock_acquire(&from->lock);
    rk__stack *cold = NULL;
    for (rk__stack **link = &from->first, *stack; (stack = *link);) {
        if (rk__stack_trim_in(stack) == RK_STACK_TRIM_DELAY) {
            link = &stack->next_free;
        } else {
            *link = stack->next_free;
            stack->next_free = cold;
            cold = stack;
            rk__add_as_only_writer(&from->count, -1);
        }
    }
    bool any_left = from->first != NULL;
    rk__lock_release(&from->lock);
    for (rk__stack *stack; (stack = cold);) {
        cold = stack->next_free;
        give_to_pool(stack);
    }
    return any_left;
}

/* The lock is held. */
static bool is_unused(stack_slab *slab) {
    for (size_t i = 0; i < slab->count; i++)
        if (!slab->stacks[i].listed || rk__stack_trim_in(&slab->stacks[i]) > 1)
            return false;
    return true;
}

/* Trims the first slab and moves it to the back of the list; or else unmaps it. */
static void trim_next_slab(rk__trim_round *round) {
    rk__lock_acquire(&pool.free.lock);
    stack_slab *slab = RK_CONTAINER_OF(rk__list_pop(&pool.slabs), stack_slab, node);
    bool unused = is_unused(slab);
    if (unused) {
        for (size_t i = 0; i < slab->count; i++)
            rk__free_stacks_remove(&pool.free, &slab->stacks[i]);
        pool.slab_count--;
        rk__add_as_only_writer(&pool.mapped, -(int64_t)slab->count);
    } else {
        rk__list_append(&pool.slabs, &slab->node);
    }
    rk__lock_release(&pool.free.lock);

    if (unused)
        free_slab(slab);
    for (size_t i = 0; !unused && i < slab->count; i++)
        rk__stack_trim(&slab->stacks[i], &pool.free, round);
}

bool rk__private_stacks_trim(void) {
    rk__trim_round round = {0};
    for (unsigned shard = 0; shard < rk__shards_used(); shard++)
        round.more |= age_stock(&stocks[shard]);
    rk__lock_acquire(&pool.free.lock);
    size_t left = pool.slab_count;
    rk__lock_release(&pool.free.lock);
    for (; left > 0 && round.trimmed < TRIMS_PER_ROUND; left--)
        trim_next_slab(&round);
    return round.more || left > 0;
}
