/* glimpse.c: reads fields that the task's own thread writes with plain stores, since making those
 * atomic would only slow a switch. Each is one aligned word or byte, and every pointer that is
 * followed is good whether it is the old value or the new. */
#include "sched/glimpse.h"

#include "platform/context.h"
#include "platform/fiber.h"
#include "sched/worker.h"

#define PEEK(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)

/* A worker's record lasts until the runtime stops, and a guest's outlasts its process. */
RK_UNWATCHED rk__task_thread rk__task_thread_of(const rk__task *task) {
    rk__worker *worker = PEEK(task->worker);
    if (!worker)
        return (rk__task_thread){0};
    rk__task_thread found = {
        .thread = atomic_load_explicit(&worker->thread_id, memory_order_relaxed),
        .is_announced =
            atomic_load_explicit(&worker->head.blocker, memory_order_relaxed) == task->id};
    if (worker->guest) {
        found.since = atomic_load_explicit(&worker->busy_since, memory_order_relaxed);
        return found;
    }
    if (PEEK(worker->head.running) != task)
        return (rk__task_thread){0};
    /* Acquire pairs with the watchdog's release in `sight`. */
    if (atomic_load_explicit(&worker->busy_slice, memory_order_acquire) ==
        atomic_load_explicit(&worker->watch, memory_order_relaxed) / RK_WATCH_STATES)
        found.since = atomic_load_explicit(&worker->busy_since, memory_order_relaxed);
    found.running_id = &worker->running_id;
    return found;
}

RK_UNWATCHED bool rk__task_is_compact(const rk__task *task) {
    const rk__stack *stack = PEEK(task->stack);
    return stack ? stack->shared : task->sharing == RK_ALWAYS_SHARES;
}

/* Whether the frames of `task` are in place. The fences pair with those in shared.c's `evict`: if
 * the answer is no the copy is whole, and if it is yes, what was read before is the task's. */
static RK_UNWATCHED bool occupies(const rk__task *task, const rk__stack *stack) {
    rk__acquire_fence();
    return PEEK(stack->occupant) == task;
}

RK_UNWATCHED uintptr_t rk__task_unwind(const rk__task *task, bool is_waiting,
                                       rk__unwind_cache *cache, rk__trace *trace) {
    uint64_t reductions = atomic_load_explicit(&task->reductions, memory_order_acquire);
    const rk__stack *stack = PEEK(task->stack);
    const char *context = PEEK(task->context);
    trace->depth = 0;
    if (!stack || context < stack->base || context >= stack->top)
        return 0;
    rk__registers saved = {.pc = (uintptr_t)rk__context_saved, .sp = (uintptr_t)context};
    rk__stack_image frames = {saved.sp, (size_t)(stack->top - context), context};
    uintptr_t unknown = occupies(task, stack) ? rk__unwind_quickly(cache, saved, frames, trace) : 0;
    bool was_in_place = occupies(task, stack);
    if (is_waiting && !was_in_place) { /* the copy stays until the task is woken */
        frames.bytes = PEEK(task->evicted);
        return rk__unwind_quickly(cache, saved, frames, trace);
    }
    if (is_waiting ||
        (was_in_place && !rk__task_thread_of(task).thread &&
         reductions == atomic_load_explicit(&task->reductions, memory_order_relaxed) &&
         (unknown || trace->is_complete || trace->depth == RK_TRACE_DEPTH)))
        return unknown;
    trace->depth = 0;
    return 0;
}

size_t rk__running_tasks(rk__running_task_info *running, size_t most) {
    size_t count = 0;
    for (unsigned i = 0; i < rk__sched.options.schedulers && count < most; i++) {
        /* Acquire pairs with the release that appoints a server. */
        rk__worker *server =
            atomic_load_explicit(&rk__sched.schedulers[i].server, memory_order_acquire);
        if (server && rk__slice_state(server) == RK_WATCH_RUNNING)
            running[count++] = (rk__running_task_info){
                atomic_load_explicit(&server->running_id, memory_order_relaxed), i};
    }
    return count + rk__busy_stretches(running + count, most - count);
}
