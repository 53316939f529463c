/* shared.c: the pool of stacks that compact tasks share, and the copying of their frames.
 *
 * Invariant: a task's frames always return to the address that they left, so pointers to its
 * locals are good whenever it runs.
 */
#include "memory/pool.h"
#include "memory/shard.h"
#include "platform/fiber.h"
#include "sched/stack/pool.h"

#include <string.h>

enum {
    PREFETCHED_BYTES = 1024,
    CANDIDATES = 4 /* stacks compared to find a lightly used one */
};

static struct {
    rk__stack *all;
    _Atomic size_t count; /* its release in `grow` publishes a stack of `all` to acquire loads */
    size_t wanted, capacity, span;
    _Alignas(RK_CACHE_LINE) rk__free_stacks free; /* its lock also guards growth */
    rk__counter evictions;
} pool;

_Atomic bool rk__shared_stacks_are_scarce;

static bool is_scarce(void) {
    return atomic_load_explicit(&rk__shared_stacks_are_scarce, memory_order_relaxed);
}

static void set_scarce(bool scarce) {
    atomic_store_explicit(&rk__shared_stacks_are_scarce, scarce, memory_order_relaxed);
}

size_t rk__shared_stacks_count(void) {
    return atomic_load_explicit(&pool.count, memory_order_acquire);
}

uint64_t rk__stacks_evictions(void) {
    return rk__counter_total(&pool.evictions);
}

/* Maps another stack, which is held, unless the pool already has `limit`. The lock is held. */
static rk__stack *grow(size_t limit) {
    size_t count = rk__shared_stacks_count();
    rk__stack *stack = &pool.all[count];
    if (count >= limit || rk__pool_injected_fault() || !rk__stacks_map(stack, 1, pool.span))
        return NULL;
    stack->shared = true;
    atomic_store_explicit(&pool.count, count + 1, memory_order_release);
    return stack;
}

/* A free stack, or else a new one while the pool has fewer than `limit`. */
static rk__stack *take_unused(size_t limit) {
    rk__lock_acquire(&pool.free.lock);
    rk__stack *stack = rk__free_stacks_take(&pool.free);
    if (!stack && !(stack = grow(limit)))
        set_scarce(true);
    rk__lock_release(&pool.free.lock);
    return stack;
}

void rk__shared_stack_give(rk__stack *stack) {
    rk__lock_acquire(&pool.free.lock);
    rk__free_stacks_add(&pool.free, stack);
    if (is_scarce())
        set_scarce(false);
    rk__lock_release(&pool.free.lock);
}

bool rk__shared_stacks_start(size_t wanted, size_t span, size_t threads, size_t first) {
    pool.wanted = wanted;
    pool.capacity = wanted + threads; /* for when every stack is held */
    pool.span = span;
    pool.all = rk__os_map(pool.capacity * sizeof *pool.all, 0);
    set_scarce(false);
    for (size_t i = 0; pool.all && i < first; i++) {
        rk__stack *stack = grow(pool.capacity); /* no other thread runs yet */
        if (!stack)
            return false;
        rk__shared_stack_give(stack);
    }
    return pool.all != NULL;
}

void rk__shared_stacks_stop(void) {
    for (size_t i = 0; i < rk__shared_stacks_count(); i++)
        rk__stacks_unmap(&pool.all[i], 1);
    if (pool.all)
        rk__os_unmap(pool.all, pool.capacity * sizeof *pool.all);
    memset(&pool, 0, sizeof pool);
}

static bool seems_idle(rk__stack *stack) {
    return atomic_load_explicit(&stack->gate, memory_order_relaxed) == RK_GATE_OPEN ||
           rk__stack_holder(stack);
}

/* The stack after `stack` in a pool of `count`, going round. */
static rk__stack *after(rk__stack *stack, size_t count) {
    return stack + 1 < pool.all + count ? stack + 1 : pool.all;
}

/* Holds the least used of the next few stacks; or, if that one cannot be had, any that can. */
static rk__stack *share(size_t *cursor) {
    size_t count = rk__shared_stacks_count();
    if (*cursor == 0) /* threads start far apart */
        *cursor = count * rk__shard() / rk__shards_used();
    rk__stack *stack = &pool.all[*cursor < count ? *cursor : 0], *best = NULL;
    for (size_t tried = 0; tried < CANDIDATES; tried++, stack = after(stack, count))
        if (seems_idle(stack) && (!best || rk__stack_users(stack) < rk__stack_users(best)))
            best = stack;
    stack = best ? best : stack;
    for (size_t tried = 0; tried < count; tried++, stack = after(stack, count)) {
        if (seems_idle(stack) && rk__stack_borrow(stack)) {
            *cursor = (size_t)(stack - pool.all) + 1;
            return stack;
        }
    }
    return NULL;
}

rk__stack *rk__shared_stack_take(size_t *cursor) {
    bool exhausted = is_scarce() && rk__shared_stacks_count() >= pool.wanted;
    rk__stack *stack = exhausted ? NULL : take_unused(pool.wanted);
    if (!stack && !(stack = share(cursor)))
        stack = take_unused(pool.capacity);
    return stack;
}

static RK_ALWAYS_INLINE bool evict(rk__stack *stack) {
    rk__task *occupant = stack->occupant;
    size_t size = rk__task_frame_bytes(occupant);
    if (!(occupant->evicted = rk__pool_alloc(size)))
        return false;
    rk__frames_expose(occupant->context, size, false);
    memcpy(occupant->evicted, occupant->context, size);
    rk__counter_add_roughly(&pool.evictions);
    rk__release_fence(); /* both pair with `occupies`, in glimpse.c */
    stack->occupant = NULL;
    rk__release_fence();
    return true;
}

bool rk__stack_evict(rk__stack *stack) {
    return evict(stack);
}

bool rk__stack_occupy(rk__stack *stack, rk__task *task) {
    if (stack->occupant == task)
        return true;
    size_t size = rk__task_frame_bytes(task);
    for (size_t at = 0; at < rk__min(size, PREFETCHED_BYTES); at += RK_CACHE_LINE)
        __builtin_prefetch((const char *)task->evicted + at); /* to arrive during the eviction */
    if (stack->occupant && !evict(stack))
        return false;
    if (task->context) {
        rk__frames_expose(task->context, size, true);
        memcpy(task->context, task->evicted, size);
        rk__pool_free(task->evicted, size);
    }
    stack->occupant = task;
    return true;
}

bool rk__shared_stacks_trim(void) {
    rk__trim_round round = {0};
    for (size_t i = 0; i < rk__shared_stacks_count(); i++)
        rk__stack_trim(&pool.all[i], &pool.free, &round);
    return round.more;
}
