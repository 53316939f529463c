/* stack.h: the pool of guarded stacks that tasks share.
 *
 * A thread holds a stack's gate while it runs on the stack or moves frames to or from it. The gate
 * also guards `occupant`, `warmth` and the evicted frames of the stack's users. A stack with no
 * users stays held, by whichever cache or list it is in.
 *
 * While stacks are plenty, a stack's only user keeps the gate held as it waits, which saves two
 * atomic operations on each switch. Whoever else wants that stack reclaims it from the waiting
 * task.
 */
#ifndef RK_SCHED_STACK_STACK_H
#define RK_SCHED_STACK_STACK_H

#include "platform/lock.h"
#include "sched/queue.h"

enum {
    RK_GATE_OPEN,
    RK_GATE_HELD,
    RK_GATE_WANTED /* held, and `waiters` is not empty */
};

#define RK_STACK_WARMTH 2

typedef struct rk__stack {
    _Alignas(RK_CACHE_LINE) _Atomic uint32_t gate;
    _Atomic uint32_t users; /* tasks whose frames belong here; written under the gate */
    rk__task *occupant;     /* the one whose frames are in place, or null */
    char *top;
    _Atomic uint64_t keeper; /* the id of a task that has kept it, or zero; relaxed: a hint */
    uint8_t warmth;          /* trims to go before its unused part is given back */
    bool own;                /* it is one task's, and no part of the pool */
    bool listed;             /* it is in the pool's list of free stacks, whose lock guards this */
    struct rk__stack *next_free;
    char *base; /* of the mapping, which starts with the guard */
    size_t size;

    unsigned tool_id;                 /* see platform/fiber.h */
    RK_SPIN_LOCK(RK_RANK_STACK) lock; /* guards `waiters` */
    rk__task_list waiters;
} rk__stack;

/* A thread's own free stacks. Zeroed, it has no room. */
typedef struct {
    rk__stack *first;
    size_t room;
} rk__stack_cache;

/* `threads` is the most that can run tasks at once. Maps `first` stacks now. */
bool rk__stacks_start(size_t count, size_t size, size_t threads, size_t first);
void rk__stacks_stop(void);

size_t rk__stacks_count(void);
size_t rk__stacks_default_size(void);
uint64_t rk__stacks_evictions(void);

/* A stack outside the pool, with one user and its gate open. Null if the system refuses. */
rk__stack *rk__stack_new_own(size_t size);
void rk__stack_free_own(rk__stack *stack);

/* A held stack for a task with no frames: a free one, or else a lightly used one. Null if every
 * one is held and no more can be mapped. */
rk__stack *rk__stack_choose(rk__stack_cache *cache);

static inline rk__stack *rk__stack_from_cache(rk__stack_cache *cache) {
    rk__stack *stack = cache->first;
    if (stack) {
        cache->first = stack->next_free;
        cache->room++;
    }
    return stack;
}

static inline bool rk__stack_try_hold(rk__stack *stack) {
    uint32_t open = RK_GATE_OPEN;
    /* Acquire pairs with the release in rk__stack_try_release. */
    return atomic_compare_exchange_strong_explicit(&stack->gate, &open, RK_GATE_HELD,
                                                   memory_order_acquire, memory_order_relaxed);
}

/* Holds the stack of `task`, or else queues the task on it and returns false. A queued task is
 * made ready again, with `holds_stack` set, when its turn comes. */
bool rk__stack_hold_or_queue(rk__task *task);

/* Puts the frames of `task`, if it has any, in place on a held stack, after copying out those of
 * the occupant. False, with nothing changed, if there is no memory for that. */
bool rk__stack_occupy(rk__stack *stack, rk__task *task);

static inline uint32_t rk__stack_users(rk__stack *stack) {
    /* Relaxed: exact under the gate, and elsewhere a hint. */
    return atomic_load_explicit(&stack->users, memory_order_relaxed);
}

static inline void rk__stack_set_users(rk__stack *stack, uint32_t users) {
    atomic_store_explicit(&stack->users, users, memory_order_relaxed);
}

/* Whether a task has lately found no free stack. Relaxed: either answer is safe. */
extern __attribute__((visibility("hidden"))) _Atomic bool rk__stacks_are_scarce;

/* Has the occupant of a held stack, which is about to wait, keep it; unless others may need it. */
static inline bool rk__stack_try_keep(rk__stack *stack) {
    if (rk__stack_users(stack) > 1 ||
        atomic_load_explicit(&rk__stacks_are_scarce, memory_order_relaxed))
        return false;
    stack->occupant->holds_stack = true;
    atomic_store_explicit(&stack->keeper, stack->occupant->id, memory_order_relaxed);
    return true;
}

/* Lets go of a held stack, which the caller is not running on. */
void rk__stack_release(rk__stack_cache *cache, rk__stack *stack);

/* The same, if that takes no lock and no system call. */
static inline bool rk__stack_try_release(rk__stack_cache *cache, rk__stack *stack) {
    uint32_t held = RK_GATE_HELD;
    if (rk__stack_users(stack) > 0)
        return atomic_compare_exchange_strong_explicit(&stack->gate, &held, RK_GATE_OPEN,
                                                       memory_order_release, memory_order_relaxed);
    if (stack->own || cache->room == 0)
        return false;
    stack->next_free = cache->first;
    cache->first = stack;
    cache->room--;
    return true;
}

void rk__stack_cache_open(rk__stack_cache *cache);
void rk__stack_cache_flush(rk__stack_cache *cache);

/* The id of the first task that waits for a stack of the pool, or zero. */
uint64_t rk__stack_first_waiter(rk__stack *stack);

bool rk__stack_guard_holds(const rk__stack *stack, const void *address);

/* How many bytes of stack a running task has left; SIZE_MAX on a thread's own stack. */
size_t rk__stack_room(void);

/* Gives back the unused part of stacks that have not run lately. Returns whether any are left to
 * do in a later call. */
bool rk__stacks_trim(void);

#endif
