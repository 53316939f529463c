/* stack.c: mapping stacks, choosing a task's pool, the gate, and trimming. */
#include "memory/pool.h"
#include "platform/fiber.h"
#include "sched/stack/budget.h"
#include "sched/stack/pool.h"
#include "sched/worker.h"

enum {
    CACHE_ROOM = 16,
    SLABS_AT_LEAST = 8,   /* so that a small budget is not overrun by much */
    SMALLEST_OWN = 32768, /* what a collection or a crash report needs */
    COLOURS = 16,         /* tops are staggered, or they would all fight for the same cache sets */
    COLOUR_STEP = 192
};

static struct {
    size_t span;
    bool guard_regions;
    rk__stack_budget budget;
    _Atomic bool has_overflowed; /* relaxed: it only keeps a report from being repeated */
} stacks;

/* Mapping */

size_t rk__stack_span(size_t size) {
    return RK_STACK_GUARD + rk__round_up(size + (size_t)COLOURS * COLOUR_STEP, rk__os_page_size());
}

bool rk__stacks_map(rk__stack *first, size_t count, size_t span) {
    char *base = rk__os_map_stacks(count, span, RK_STACK_GUARD, stacks.guard_regions);
    if (!base)
        return false;
    for (rk__stack *stack = first; stack < first + count; stack++, base += span) {
        size_t colour = (uintptr_t)stack / sizeof *stack % COLOURS;
        *stack =
            (rk__stack){.gate = RK_GATE_HELD,
                        .base = base,
                        .size = span,
                        .top = base + span - colour * COLOUR_STEP,
                        .tool_id = rk__fiber_stack_announce(base + RK_STACK_GUARD, base + span)};
    }
    return true;
}

void rk__stacks_unmap(rk__stack *first, size_t count) {
    for (rk__stack *stack = first; stack < first + count; stack++)
        rk__fiber_stack_forget(stack->tool_id, stack->base + RK_STACK_GUARD,
                               stack->base + stack->size);
    rk__os_unmap(first->base, count * first->size);
}

bool rk__stacks_start(size_t count, size_t size, size_t threads, size_t first) {
    rk__memory_limits limits = rk__os_memory_limits();
    stacks.span = rk__stack_span(size);
    /* Leak checkers read all that the list of mappings calls readable, which includes a region. */
    stacks.guard_regions = !rk__sched.options.no_guard_regions && !rk__memory_is_watched() &&
                           rk__os_has_guard_regions();
    stacks.budget = rk__stacks_budget(count, stacks.span, stacks.guard_regions, &limits);
    atomic_store_explicit(&stacks.has_overflowed, count == 0, memory_order_relaxed);
    rk__private_stacks_start(stacks.budget.private_stacks, stacks.span,
                             rk__max(1, stacks.budget.private_stacks / SLABS_AT_LEAST));
    return rk__shared_stacks_start(stacks.budget.shared_stacks, stacks.span, threads, first);
}

void rk__stacks_stop(void) {
    rk__private_stacks_stop();
    rk__shared_stacks_stop();
}

size_t rk__stacks_count(void) {
    return rk__private_stacks_count() + rk__shared_stacks_count();
}

size_t rk__stack_room(void) {
    rk__task *task = rk__running_task();
    if (!task || !task->stack)
        return SIZE_MAX;
    return (uintptr_t)__builtin_frame_address(0) - (uintptr_t)(task->stack->base + RK_STACK_GUARD);
}

bool rk__stack_guard_holds(const rk__stack *stack, const void *address) {
    return (uintptr_t)address - (uintptr_t)stack->base < RK_STACK_GUARD;
}

/* Taking and giving back */

/* A stack that belongs to neither pool, because of its size. */
static rk__stack *map_alone(size_t size) {
    rk__stack *stack = size <= SIZE_MAX / 4 ? rk__pool_alloc(sizeof *stack) : NULL;
    if (stack && !rk__stacks_map(stack, 1, rk__stack_span(rk__max(size, SMALLEST_OWN)))) {
        rk__pool_free(stack, sizeof *stack);
        return NULL;
    }
    return stack;
}

rk__stack *rk__stack_new_own(size_t size) {
    rk__stack *stack = NULL;
    if (size != 0 ? !(stack = map_alone(size)) : rk__private_stack_take(true, &stack) != RK_OK)
        return NULL;
    stack->own = true;
    rk__stack_set_users(stack, 1);
    return stack;
}

/* Tells the floor above why `task` gets no private stack. */
static void report_refusal(const rk__task *task, rk_status status) {
    const rk__sched_hooks *hooks = &rk__sched.options.hooks;
    if (task->sharing == RK_NEVER_SHARES)
        hooks->no_memory(task->id); /* it runs none of its code, and shares only in order to end */
    else if (!atomic_load_explicit(&stacks.has_overflowed, memory_order_relaxed) &&
             !atomic_exchange_explicit(&stacks.has_overflowed, true, memory_order_relaxed))
        hooks->out_of_stacks(task->id,
                             status == RK_LIMIT ? rk__stacks_limit() : rk__private_stacks_count(),
                             status == RK_LIMIT ? stacks.budget.bound_by : "the system");
}

rk__stack *rk__stack_choose(rk__stack_cache *cache, const rk__task *task) {
    rk__stack *stack;
    if (task->sharing != RK_ALWAYS_SHARES) {
        if ((stack = rk__stack_from_cache(cache, false)))
            return stack;
        rk_status status = rk__private_stack_take(task->sharing == RK_NEVER_SHARES, &stack);
        if (status == RK_OK)
            return stack;
        report_refusal(task, status);
    }
    stack = rk__stack_from_cache(cache, true);
    return stack ? stack : rk__shared_stack_take(&cache->cursor);
}

/* `stack` is held, and has no users. */
static void give_back(rk__stack *stack) {
    stack->own = false;
    if (stack->shared) {
        rk__shared_stack_give(stack);
    } else if (stack->slab) {
        rk__private_stack_give(stack);
    } else {
        rk__stacks_unmap(stack, 1);
        rk__pool_free(stack, sizeof *stack);
    }
}

void rk__stack_cache_open(rk__stack_cache *cache) {
    cache->free[false].room =
        stacks.budget.private_stacks >= RK_SMALLEST_CACHED_POOL ? CACHE_ROOM : 0;
    cache->free[true].room =
        stacks.budget.shared_stacks >= RK_SMALLEST_CACHED_POOL ? CACHE_ROOM : 0;
}

void rk__stack_cache_flush(rk__stack_cache *cache) {
    for (rk__stack *stack; (stack = rk__stack_from_cache(cache, false)) ||
                           (stack = rk__stack_from_cache(cache, true));)
        give_back(stack);
}

void rk__free_stacks_add(rk__free_stacks *list, rk__stack *stack) {
    stack->listed = true;
    rk__list_insert(&list->stacks, rk__stack_trim_in(stack) > 0 ? NULL : list->stacks.last,
                    &stack->node);
}

void rk__free_stacks_remove(rk__free_stacks *list, rk__stack *stack) {
    stack->listed = false;
    rk__list_remove(&list->stacks, &stack->node);
}

rk__stack *rk__free_stacks_take(rk__free_stacks *list) {
    if (!list->stacks.first)
        return NULL;
    rk__stack *stack = RK_CONTAINER_OF(list->stacks.first, rk__stack, node);
    rk__free_stacks_remove(list, stack);
    return stack;
}

/* The gate */

bool rk__stack_borrow(rk__stack *stack) {
    if (rk__stack_try_hold(stack))
        return true;
    uint64_t holder = rk__stack_holder(stack);
    return holder && rk__sched.options.hooks.reclaim_stack(holder, stack);
}

bool rk__stack_hold_or_queue(rk__task *task) {
    rk__stack *stack = task->stack;
    if (rk__stack_try_hold(stack))
        return true;
    rk__lock_acquire(&stack->lock);
    uint32_t gate = atomic_load_explicit(&stack->gate, memory_order_relaxed);
    /* If the gate has opened meanwhile, acquire pairs with the release that opened it. */
    while (!atomic_compare_exchange_weak_explicit(
        &stack->gate, &gate, gate == RK_GATE_OPEN ? RK_GATE_HELD : RK_GATE_WANTED,
        memory_order_acquire, memory_order_relaxed)) {
    }
    if (gate != RK_GATE_OPEN)
        rk__task_list_append(&stack->waiters, task);
    rk__lock_release(&stack->lock);
    return gate == RK_GATE_OPEN;
}

static void pass_to_waiter(rk__stack *stack) {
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
        pass_to_waiter(stack);
    else
        give_back(stack);
}

uint64_t rk__stack_first_waiter(rk__stack *stack) {
    rk__lock_acquire(&stack->lock);
    uint64_t id = stack->waiters.first ? stack->waiters.first->id : 0;
    rk__lock_release(&stack->lock);
    return id;
}

/* Trimming */

/* Gives back the pages of a held stack that no frames are on. */
static void discard_unused(rk__stack *stack, rk__trim_round *round) {
    /* Where frames are being copied anyway, a few idle ones are not worth a page. */
    if (stack->occupant && rk__stack_users(stack) > 1 &&
        rk__task_frame_bytes(stack->occupant) <= rk__os_page_size() / 2)
        rk__stack_evict(stack);
    char *low = stack->base + RK_STACK_GUARD;
    char *high = stack->occupant ? stack->occupant->context : stack->base + stack->size;
    rk__os_discard(low, (size_t)(high - low));
    atomic_store_explicit(&stack->trim_in, 0, memory_order_relaxed);
    round->trimmed++;
}

void rk__stack_trim(rk__stack *stack, rk__free_stacks *list, rk__trim_round *round) {
    unsigned trim_in = rk__stack_trim_in(stack);
    if (trim_in > 1) {
        atomic_store_explicit(&stack->trim_in, (uint8_t)(trim_in - 1), memory_order_relaxed);
        round->more = true;
    }
    if (trim_in != 1)
        return;
    if (rk__stack_borrow(stack)) {
        discard_unused(stack, round);
        rk__stack_release(&(rk__stack_cache){0}, stack);
        return;
    }

    /* A free stack leaves its list for the system call, so that no thread spins meanwhile. */
    rk__lock_acquire(&list->lock);
    bool is_free = stack->listed;
    if (is_free)
        rk__free_stacks_remove(list, stack);
    rk__lock_release(&list->lock);
    if (!is_free) /* it is running, about to run, or in a thread's cache */
        return;
    discard_unused(stack, round);
    rk__lock_acquire(&list->lock);
    rk__free_stacks_add(list, stack);
    rk__lock_release(&list->lock);
}

bool rk__stacks_trim(void) {
    bool more_private = rk__private_stacks_trim();
    return rk__shared_stacks_trim() || more_private;
}
