/* stack.h: the guarded stacks that tasks run on.
 *
 * A task gets a stack when it starts, and gives the stack up when it drops its frames. A private
 * stack has one user. A shared stack has any number, whose frames take turns to be in place.
 *
 * A thread holds a stack's gate while it runs on the stack, moves frames to or from it, or gives
 * its pages back. The gate also guards `occupant` and the evicted frames of the stack's users. A
 * stack with no users stays held, by whichever cache or list it is in.
 *
 * A stack's only user keeps the gate held as it waits, which saves two atomic operations on each
 * switch. Another thread that wants the gate reclaims it under the lock of the waiting process.
 *
 * Model: gate.pml. Design: docs/design/stacks.md
 */
#ifndef RK_SCHED_STACK_STACK_H
#define RK_SCHED_STACK_STACK_H

#include "platform/list.h"
#include "platform/lock.h"
#include "sched/queue.h"

enum {
    RK_GATE_OPEN,
    RK_GATE_HELD,
    RK_GATE_WANTED /* held, and `waiters` is not empty */
};

/* The janitor's rounds without a switch to a stack, after which its unused pages are given back. */
#define RK_STACK_TRIM_DELAY 2

typedef struct rk__stack {
    /* All that a switch touches is in the first cache line. */
    _Alignas(RK_CACHE_LINE) _Atomic uint32_t gate;
    _Atomic uint32_t users; /* tasks whose frames belong here; written under the gate */
    rk__task *occupant;     /* the user whose frames are in place, or null */
    char *top;
    _Atomic uint64_t holder; /* the id of a task that has kept the gate, or zero; relaxed: a hint */
    _Atomic uint8_t trim_in; /* rounds to go before a trim; relaxed: a race only moves the trim */
    bool shared;
    bool own;         /* its user asked for `own_stack`, and keeps it even while it has no frames */
    bool listed;      /* `node` is in its pool's free list; the pool's lock guards this */
    unsigned tool_id; /* see platform/fiber.h */
    struct rk__stack *next_free; /* in a thread's cache */
    struct rk__stack_slab *slab; /* null unless it belongs to the private pool */
    char *base;                  /* of its memory, which starts with the guard */

    size_t size;
    rk__node node;
    RK_SPIN_LOCK(RK_RANK_STACK) lock; /* guards `waiters` */
    rk__task_list waiters;
} rk__stack;

/* A thread's own free stacks, indexed by `shared`. Zeroed, it has no room. */
typedef struct {
    struct {
        rk__stack *first;
        size_t room;
    } free[2];
    size_t cursor; /* where to look for a stack to share; any value will do */
} rk__stack_cache;

/* `count` is the option `stacks`. `threads` is the most that can run tasks at once. Maps `first`
 * shared stacks now, so that a task can always be run, if only to end. */
bool rk__stacks_start(size_t count, size_t size, size_t threads, size_t first);
void rk__stacks_stop(void);

/* How many stacks the two pools have mapped. */
size_t rk__stacks_count(void);

/* How many private stacks may be in use before ordinary tasks share. */
size_t rk__stacks_limit(void);

uint64_t rk__stacks_evictions(void);

/* A held stack of `size` bytes, or of the default size for zero, whose one user will keep it for
 * life. Null if the system refuses. */
rk__stack *rk__stack_new_own(size_t size);

/* A held stack for `task`, which has no frames. Null if the task has to share, every shared stack
 * is held, and no more can be mapped. */
rk__stack *rk__stack_choose(rk__stack_cache *cache, const rk__task *task);

static inline rk__stack *rk__stack_from_cache(rk__stack_cache *cache, bool shared) {
    rk__stack *stack = cache->free[shared].first;
    if (stack) {
        cache->free[shared].first = stack->next_free;
        cache->free[shared].room++;
    }
    return stack;
}

static inline bool rk__stack_try_hold(rk__stack *stack) {
    uint32_t open = RK_GATE_OPEN;
    /* Acquire pairs with the release in rk__stack_try_release. */
    return atomic_compare_exchange_strong_explicit(&stack->gate, &open, RK_GATE_HELD,
                                                   memory_order_acquire, memory_order_relaxed);
}

/* Holds the stack of `task`, or else queues the task on the stack and returns false. A queued task
 * is made ready again, with `holds_stack` set, when its turn comes. */
bool rk__stack_hold_or_queue(rk__task *task);

/* Puts the frames of `task`, if it has any, in place on a held stack, after copying out those of
 * the occupant. False, with nothing changed, if there is no memory for the copy. */
bool rk__stack_occupy(rk__stack *stack, rk__task *task);

static inline uint32_t rk__stack_users(rk__stack *stack) {
    /* Relaxed: exact under the gate, and elsewhere a hint. */
    return atomic_load_explicit(&stack->users, memory_order_relaxed);
}

static inline void rk__stack_set_users(rk__stack *stack, uint32_t users) {
    atomic_store_explicit(&stack->users, users, memory_order_relaxed);
}

/* Whether a task has lately found no free shared stack. Relaxed: either answer is safe. */
extern __attribute__((visibility("hidden"))) _Atomic bool rk__shared_stacks_are_scarce;

/* Has the occupant of a held stack, which is about to wait, keep the gate. Returns false instead
 * if other tasks may need the stack. */
static inline bool rk__stack_try_keep(rk__stack *stack) {
    if (stack->shared &&
        (rk__stack_users(stack) > 1 ||
         atomic_load_explicit(&rk__shared_stacks_are_scarce, memory_order_relaxed)))
        return false;
    stack->occupant->holds_stack = true;
    atomic_store_explicit(&stack->holder, stack->occupant->id, memory_order_relaxed);
    return true;
}

/* Lets go of a held stack, which the caller is not running on. `cache` may have no room. */
void rk__stack_release(rk__stack_cache *cache, rk__stack *stack);

/* As rk__stack_release, but does nothing and returns false if a lock or a system call is needed. */
static inline bool rk__stack_try_release(rk__stack_cache *cache, rk__stack *stack) {
    uint32_t held = RK_GATE_HELD;
    if (rk__stack_users(stack) > 0) /* release pairs with the acquire in rk__stack_try_hold */
        return atomic_compare_exchange_strong_explicit(&stack->gate, &held, RK_GATE_OPEN,
                                                       memory_order_release, memory_order_relaxed);
    if (stack->own || cache->free[stack->shared].room == 0)
        return false;
    stack->next_free = cache->free[stack->shared].first;
    cache->free[stack->shared].first = stack;
    cache->free[stack->shared].room--;
    return true;
}

void rk__stack_cache_open(rk__stack_cache *cache);
void rk__stack_cache_flush(rk__stack_cache *cache);

/* The id of the first task that waits for a shared stack, or zero. */
uint64_t rk__stack_first_waiter(rk__stack *stack);

bool rk__stack_guard_holds(const rk__stack *stack, const void *address);

/* How many bytes of stack a running task has left; SIZE_MAX on a thread's own stack. */
size_t rk__stack_room(void);

/* Gives back the unused pages of stacks that have not run lately, and unmaps free private stacks.
 * Returns whether a later call will have more to do. Only the janitor calls this. */
bool rk__stacks_trim(void);

#endif
