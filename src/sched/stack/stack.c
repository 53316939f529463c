/* stack.c: mapping, choosing and sharing stacks.
 *
 * Invariant: a task's frames always return to the address that they left, so pointers to its
 * locals are good whenever it runs.
 */
#include "sched/stack/stack.h"

#include "memory/pool.h"
#include "platform/fiber.h"
#include "platform/lock.h"
#include "sched/worker.h"

#include <string.h>

#define GUARD ((size_t)256 << 10) /* large, so that a large frame does not step over it */

enum {
    CACHE_MAX = 16,
    CANDIDATES = 4, /* stacks compared to find a lightly used one */
    COLOURS = 16,   /* tops are staggered, or they would all fight for the same cache sets */
    COLOUR_STEP = 192
};

static struct {
    rk__stack *all;
    _Atomic size_t count; /* release publishes a stack of `all` */
    size_t wanted, capacity, stack_size, cache_max;
    _Atomic size_t cursor;                 /* relaxed: any value will do */
    _Atomic uint64_t evictions;            /* relaxed: a statistic, which may lose counts */
    RK_SPIN_LOCK(RK_RANK_STACK_POOL) lock; /* guards `free`, and growth */
    rk__stack *_Atomic free;               /* relaxed: without the lock it is only a hint */
} pool;

_Atomic bool rk__stacks_are_scarce;

static void set_scarce(bool scarce) {
    if (atomic_load_explicit(&rk__stacks_are_scarce, memory_order_relaxed) != scarce)
        atomic_store_explicit(&rk__stacks_are_scarce, scarce, memory_order_relaxed);
}

size_t rk__stacks_count(void) {
    return atomic_load_explicit(&pool.count, memory_order_acquire);
}

size_t rk__stacks_default_size(void) {
    return pool.stack_size;
}

uint64_t rk__stacks_evictions(void) {
    return atomic_load_explicit(&pool.evictions, memory_order_relaxed);
}

static bool map_stack(rk__stack *stack, size_t size, size_t colour) {
    size = GUARD + rk__round_up(size + (size_t)COLOURS * COLOUR_STEP, rk__os_page_size());
    char *base = rk__pool_injected_fault() ? NULL : rk__os_map_stack(size, GUARD);
    if (base)
        *stack = (rk__stack){.base = base,
                             .size = size,
                             .tool_id = rk__fiber_stack_announce(base + GUARD, base + size),
                             .top = base + size - colour % COLOURS * COLOUR_STEP};
    return base != NULL;
}

static void unmap_stack(rk__stack *stack) {
    rk__fiber_stack_forget(stack->tool_id, stack->base + GUARD, stack->base + stack->size);
    rk__os_unmap(stack->base, stack->size);
}

rk__stack *rk__stack_new_own(size_t size) {
    rk__stack *stack = size <= SIZE_MAX / 4 ? rk__pool_alloc(sizeof *stack) : NULL;
    if (!stack)
        return NULL;
    if (!map_stack(stack, size, (uintptr_t)stack / sizeof *stack)) {
        rk__pool_free(stack, sizeof *stack);
        return NULL;
    }
    stack->own = true;
    rk__stack_set_users(stack, 1);
    return stack;
}

void rk__stack_free_own(rk__stack *stack) {
    unmap_stack(stack);
    rk__pool_free(stack, sizeof *stack);
}

/* Maps another stack, which is held, unless the pool already has `limit`. */
static rk__stack *grow(size_t limit) {
    if (rk__stacks_count() >= limit)
        return NULL;
    rk__lock_acquire(&pool.lock);
    size_t count = rk__stacks_count();
    rk__stack *stack = &pool.all[count];
    if (count < limit && map_stack(stack, pool.stack_size, count)) {
        atomic_init(&stack->gate, RK_GATE_HELD);
        atomic_store_explicit(&pool.count, count + 1, memory_order_release);
    } else {
        stack = NULL;
    }
    rk__lock_release(&pool.lock);
    return stack;
}

static void list_as_free(rk__stack *stack) {
    rk__lock_acquire(&pool.lock);
    stack->listed = true;
    stack->next_free = atomic_load_explicit(&pool.free, memory_order_relaxed);
    atomic_store_explicit(&pool.free, stack, memory_order_relaxed);
    set_scarce(false);
    rk__lock_release(&pool.lock);
}

static rk__stack *take_free(void) {
    if (!atomic_load_explicit(&pool.free, memory_order_relaxed))
        return NULL;
    rk__lock_acquire(&pool.lock);
    rk__stack *stack = atomic_load_explicit(&pool.free, memory_order_relaxed);
    if (stack) {
        atomic_store_explicit(&pool.free, stack->next_free, memory_order_relaxed);
        stack->listed = false;
    }
    rk__lock_release(&pool.lock);
    return stack;
}

bool rk__stacks_start(size_t count, size_t size, size_t threads, size_t first) {
    /* Under a limit on address space, leave most of it to the heaps. */
    pool.wanted = rk__max(1, rk__min(count, rk__os_address_space() / 8 / (size + GUARD)));
    pool.cache_max = rk__min(CACHE_MAX, pool.wanted / threads / 2);
    pool.capacity = pool.wanted + threads; /* for when none can be shared */
    pool.stack_size = size;
    pool.all = rk__os_map(pool.capacity * sizeof *pool.all, 0);
    for (size_t i = 0; pool.all && i < first; i++) {
        rk__stack *stack = grow(pool.capacity);
        if (!stack)
            return false;
        list_as_free(stack);
    }
    return pool.all != NULL;
}

void rk__stacks_stop(void) {
    for (size_t i = 0; i < rk__stacks_count(); i++)
        unmap_stack(&pool.all[i]);
    if (pool.all)
        rk__os_unmap(pool.all, pool.capacity * sizeof *pool.all);
    memset(&pool, 0, sizeof pool);
}

/* The id of the task that seems to keep `stack`, or zero. */
static uint64_t keeper_of(rk__stack *stack) {
    return rk__stack_users(stack) == 1 ? atomic_load_explicit(&stack->keeper, memory_order_relaxed)
                                       : 0;
}

static bool seems_idle(rk__stack *stack) {
    return atomic_load_explicit(&stack->gate, memory_order_relaxed) == RK_GATE_OPEN ||
           keeper_of(stack);
}

/* Holds a stack that has users, if it is open or is kept by a task that still waits. */
static bool borrow(rk__stack *stack) {
    if (rk__stack_try_hold(stack))
        return true;
    uint64_t keeper = keeper_of(stack);
    return keeper && rk__sched.options.hooks.reclaim_stack(keeper, stack);
}

/* The stack after `stack` in a pool of `count`, going round. */
static rk__stack *after(rk__stack *stack, size_t count) {
    return stack + 1 < pool.all + count ? stack + 1 : pool.all;
}

/* Holds the least used of the next few stacks; or, if that cannot be had, any that can. */
static rk__stack *share(void) {
    set_scarce(true);
    size_t count = rk__stacks_count();
    size_t at = atomic_load_explicit(&pool.cursor, memory_order_relaxed);
    rk__stack *stack = &pool.all[at < count ? at : 0], *best = NULL;
    for (size_t tried = 0; tried < CANDIDATES; tried++, stack = after(stack, count))
        if (seems_idle(stack) && (!best || rk__stack_users(stack) < rk__stack_users(best)))
            best = stack;
    stack = best ? best : stack;
    for (size_t tried = 0; tried < count; tried++, stack = after(stack, count)) {
        if (seems_idle(stack) && borrow(stack)) {
            atomic_store_explicit(&pool.cursor, (size_t)(stack - pool.all) + 1,
                                  memory_order_relaxed);
            return stack;
        }
    }
    return NULL;
}

rk__stack *rk__stack_choose(rk__stack_cache *cache) {
    rk__stack *stack = rk__stack_from_cache(cache);
    if (!stack && !(stack = take_free()) && !(stack = grow(pool.wanted)) && !(stack = share()))
        stack = grow(pool.capacity);
    return stack;
}

void rk__stack_cache_open(rk__stack_cache *cache) {
    cache->room = pool.cache_max;
}

void rk__stack_cache_flush(rk__stack_cache *cache) {
    for (rk__stack *stack; (stack = rk__stack_from_cache(cache));)
        list_as_free(stack);
}

bool rk__stack_hold_or_queue(rk__task *task) {
    rk__stack *stack = task->stack;
    if (rk__stack_try_hold(stack))
        return true;
    rk__lock_acquire(&stack->lock);
    uint32_t gate = atomic_load_explicit(&stack->gate, memory_order_relaxed);
    /* Acquire, for the case in which the gate has opened meanwhile. */
    while (!atomic_compare_exchange_weak_explicit(
        &stack->gate, &gate, gate == RK_GATE_OPEN ? RK_GATE_HELD : RK_GATE_WANTED,
        memory_order_acquire, memory_order_relaxed)) {
    }
    if (gate != RK_GATE_OPEN)
        rk__task_list_append(&stack->waiters, task);
    rk__lock_release(&stack->lock);
    return gate == RK_GATE_OPEN;
}

static void pass_on(rk__stack *stack) {
    rk__lock_acquire(&stack->lock);
    rk__task *task = rk__task_list_pop(&stack->waiters);
    /* Relaxed: the gate stays held, and passes to the task through the run queue. */
    if (!stack->waiters.first)
        atomic_store_explicit(&stack->gate, RK_GATE_HELD, memory_order_relaxed);
    rk__lock_release(&stack->lock);
    task->holds_stack = true;
    rk__enqueue(task, RK_RUN_URGENT);
}

void rk__stack_release(rk__stack_cache *cache, rk__stack *stack) {
    if (rk__stack_try_release(cache, stack))
        return;
    if (rk__stack_users(stack) > 0)
        pass_on(stack);
    else if (stack->own)
        rk__stack_free_own(stack);
    else
        list_as_free(stack);
}

uint64_t rk__stack_first_waiter(rk__stack *stack) {
    rk__lock_acquire(&stack->lock);
    uint64_t id = stack->waiters.first ? stack->waiters.first->id : 0;
    rk__lock_release(&stack->lock);
    return id;
}

/* Copies out the frames of the occupant of a held stack. False if memory has run out. */
static RK_ALWAYS_INLINE bool evict(rk__stack *stack) {
    rk__task *occupant = stack->occupant;
    size_t size = rk__task_frame_bytes(occupant);
    if (!(occupant->evicted = rk__pool_alloc(size)))
        return false;
    rk__frames_expose(occupant->context, size, false);
    memcpy(occupant->evicted, occupant->context, size);
    atomic_store_explicit(&pool.evictions, rk__stacks_evictions() + 1, memory_order_relaxed);
    stack->occupant = NULL;
    return true;
}

bool rk__stack_occupy(rk__stack *stack, rk__task *task) {
    if (stack->occupant == task)
        return true;
    if (stack->occupant && !evict(stack))
        return false;
    if (task->context) {
        size_t size = rk__task_frame_bytes(task);
        rk__frames_expose(task->context, size, true);
        memcpy(task->context, task->evicted, size);
        rk__pool_free(task->evicted, size);
    }
    stack->occupant = task;
    return true;
}

size_t rk__stack_room(void) {
    rk__task *task = rk__running_task();
    if (!task || !task->stack)
        return SIZE_MAX;
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)(task->stack->base + GUARD);
}

bool rk__stack_guard_holds(const rk__stack *stack, const void *address) {
    return (uintptr_t)address - (uintptr_t)stack->base < GUARD;
}

/* The stack is held, or in the free list. Returns whether it is still warm. */
static bool cool(rk__stack *stack) {
    if (stack->warmth == 0 || --stack->warmth > 0)
        return stack->warmth > 0;
    /* Where frames are being copied anyway, a few idle ones are not worth a page. */
    if (stack->occupant && rk__stack_users(stack) > 1 &&
        rk__task_frame_bytes(stack->occupant) <= rk__os_page_size() / 2)
        evict(stack);
    char *low = stack->base + GUARD;
    char *high = stack->occupant ? stack->occupant->context : stack->base + stack->size;
    rk__os_discard(low, (size_t)(high - low));
    return false;
}

bool rk__stacks_trim(void) {
    bool warm = false;
    for (size_t i = 0; i < rk__stacks_count(); i++) {
        rk__stack *stack = &pool.all[i];
        if (borrow(stack)) { /* it has users, so it will not be recycled */
            warm |= cool(stack);
            rk__stack_release(&(rk__stack_cache){0}, stack);
            continue;
        }
        rk__lock_acquire(&pool.lock);
        if (stack->listed)
            warm |= cool(stack);
        rk__lock_release(&pool.lock);
    }
    return warm;
}
