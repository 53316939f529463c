/* pool.h: what the private and the shared pool have in common. Only this folder includes it. */
#ifndef RK_SCHED_STACK_POOL_H
#define RK_SCHED_STACK_POOL_H

#include "sched/stack/stack.h"

/* Large, so that a large frame does not step over it. */
#define RK_STACK_GUARD ((size_t)256 << 10)

/* A thread's cache hides stacks from other threads. A smaller pool has none, and is exact. */
#define RK_SMALLEST_CACHED_POOL 1024

/* Stacks that are held and have no users, the most recently used first. */
typedef struct {
    RK_SPIN_LOCK(RK_RANK_STACK_POOL) lock;
    rk__list stacks;
} rk__free_stacks;

/* stack.c */

/* The address space of a stack that has `size` bytes for frames. */
size_t rk__stack_span(size_t size);

/* Maps `count` adjacent stacks of `span` bytes each, and fills in their records as held. */
bool rk__stacks_map(rk__stack *first, size_t count, size_t span);
void rk__stacks_unmap(rk__stack *first, size_t count);

/* The caller of these three holds the list's lock. */
void rk__free_stacks_add(rk__free_stacks *list, rk__stack *stack);
void rk__free_stacks_remove(rk__free_stacks *list, rk__stack *stack);
rk__stack *rk__free_stacks_take(rk__free_stacks *list);

/* The id of the task that seems to keep the gate of `stack` while it waits, or zero. */
static inline uint64_t rk__stack_holder(rk__stack *stack) {
    return rk__stack_users(stack) == 1 ? atomic_load_explicit(&stack->holder, memory_order_relaxed)
                                       : 0;
}

/* Holds a stack that has users, if its gate is open or is kept by a task that still waits. */
bool rk__stack_borrow(rk__stack *stack);

static inline unsigned rk__stack_trim_in(rk__stack *stack) {
    return atomic_load_explicit(&stack->trim_in, memory_order_relaxed);
}

/* What one round of the janitor has done to a pool. */
typedef struct {
    size_t trimmed;
    bool more; /* a later round will have work */
} rk__trim_round;

/* Counts an idle round of `stack`, and gives back its unused pages when the last has
 * passed. `list` is where the stack goes when it is free. */
void rk__stack_trim(rk__stack *stack, rk__free_stacks *list, rk__trim_round *round);

/* private.c */

/* `slab_stacks` is the most to map at once. */
void rk__private_stacks_start(size_t limit, size_t span, size_t slab_stacks);
void rk__private_stacks_stop(void);
size_t rk__private_stacks_count(void);

/* A free private stack. Fails with RK_LIMIT if as many are in use as may be, unless `past_limit`;
 * and with RK_NO_MEMORY if the system refuses another. */
rk_status rk__private_stack_take(bool past_limit, rk__stack **stack);
void rk__private_stack_give(rk__stack *stack);
bool rk__private_stacks_trim(void);

/* shared.c */

bool rk__shared_stacks_start(size_t wanted, size_t span, size_t threads, size_t first);
void rk__shared_stacks_stop(void);
size_t rk__shared_stacks_count(void);

/* A held shared stack: a free one, or else a lightly used one. Null if every one is held and no
 * more can be mapped. `cursor` is the calling thread's. */
rk__stack *rk__shared_stack_take(size_t *cursor);
void rk__shared_stack_give(rk__stack *stack);
bool rk__shared_stacks_trim(void);

/* Copies out the frames of the occupant of a held stack. False if memory has run out. */
bool rk__stack_evict(rk__stack *stack);

#endif
