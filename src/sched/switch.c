/* switch.c: how a thread passes from one task to the next.
 *
 * A task that stops switches straight to its run-next task when that is cheap, and otherwise to the
 * thread's own frames, in rk__run_slice. While the stopping task is still on its stack, it can
 * neither let go of the stack nor let others wake it. So it leaves both jobs in `worker->left`, and
 * whatever runs next does them, in `settle`.
 */
#include "platform/context.h"
#include "platform/fiber.h"
#include "sched/seeded.h"
#include "sched/worker.h"
#include "telemetry/emit.h"

enum {
    SWITCH_COST = 2, /* reductions */
    DELAY_SHIFT = 6  /* `ready_at` counts in units of 64 ns, and so spans four minutes */
};

static uint32_t delay_clock(void) {
    return (uint32_t)(rk__true_now() >> DELAY_SHIFT) | 1;
}

RK_COLD void rk__note_ready(rk__task *task) {
    RK_EMIT(schedule_ready, task->id);
    task->ready_at = delay_clock();
}

static RK_COLD void note_running(const rk__worker *worker, rk__task *task) {
    RK_EMIT(schedule_run, task->id,
            worker->guest ? rk__sched.options.schedulers : worker->scheduler->index);
    if (task->ready_at % 2 != 0)
        RK_METER(schedule_delay_ns, (uint64_t)(delay_clock() - task->ready_at) << DELAY_SHIFT);
    task->ready_at = 0;
}

/* Makes `task` the running one. Here and below, `may_note` is false if the caller has just found
 * that neither telemetry nor a sanitizer watches, which saves testing again. */
static RK_ALWAYS_INLINE void begin_running(rk__worker *worker, rk__task *task, bool may_note) {
    task->worker = worker;
    worker->head.running = task;
    worker->charged = worker->head.spent;
    worker->head.spent += SWITCH_COST;
    atomic_store_explicit(&worker->running_id, task->id, memory_order_relaxed);
    if (may_note && RK_METERING(schedule_delay_ns))
        note_running(worker, task);
}

void rk__worker_take_on(rk__worker *worker, rk__task *task) {
    begin_running(worker, task, true);
}

uint64_t rk__task_reductions(const rk__task *task) {
    return atomic_load_explicit(&task->reductions, memory_order_relaxed) +
           task->worker->head.spent - task->worker->charged;
}

static RK_ALWAYS_INLINE void stop_running(rk__worker *worker, rk__task *task,
                                          enum rk__block_cause cause, bool may_note) {
    if (may_note)
        RK_EMIT(schedule_block, task->id, cause);
    atomic_store_explicit(&task->reductions, rk__task_reductions(task), memory_order_relaxed);
    worker->head.running = NULL;
}

/* Marks the task that stopped as waiting. Release pairs with the acquire by which its waker locks
 * the word, and shows the waker the task's saved context. */
static RK_ALWAYS_INLINE rk_status publish(const rk__worker *worker) {
    if (worker->left.word)
        atomic_store_explicit(worker->left.word, worker->left.value, memory_order_release);
    return RK_OK;
}

static RK_NOINLINE rk_status release_and_publish(rk__worker *worker, rk__stack *stack) {
    rk__stack_release(&worker->stacks, stack);
    return publish(worker);
}

/* Does what the last task left to do. The stack is released before the wait is published, or the
 * task could be woken and find its own stack held. */
static RK_NOINLINE rk_status settle(void *argument) {
    rk__worker *worker = argument;
    rk__stack *stack = worker->left.stack;
    if (!stack)
        return RK_OK;
    worker->left.stack = NULL;
    bool kept = worker->left.word && rk__stack_try_keep(stack);
    if (!kept && !rk__stack_try_release(&worker->stacks, stack))
        return release_and_publish(worker, stack);
    return publish(worker);
}

static RK_NOINLINE void first_frame(void *argument) {
    rk__task *task = argument;
    if (task->worker->left.stack)
        settle(task->worker);
    rk__sched.options.hooks.run(task);
}

/* Switches under a sanitizer, which has to hear that a switch is over before any other code runs.
 */

static RK_UNWATCHED rk_status do_nothing(void *unused) {
    (void)unused;
    return RK_OK;
}

static RK_UNWATCHED void first_frame_watched(void *task) {
    rk__fiber_arrive(NULL);
    first_frame(task);
}

static RK_UNWATCHED rk_status switch_watched(rk__worker *worker, rk__task *to, void **save) {
    rk__fiber fiber;
    const rk__stack *from = worker->left.stack || !to ? worker->left.stack : to->stack;
    RK_REQUIRE(from);
    rk__fiber_leave(save == &worker->dropped ? NULL : &fiber, from->top,
                    to ? to->stack->base : worker->stack_low,
                    to ? to->stack->top : worker->stack_top);
    if (to && !to->context)
        rk__context_start(save, to->stack->top, first_frame_watched, to, worker->thread_errno);
    else
        rk__context_switch(save, to ? to->context : worker->context, do_nothing, NULL,
                           worker->thread_errno);
    rk__fiber_arrive(&fiber);
    return settle(rk__worker_self());
}

/* Switches to the thread's own frames, and saves the caller's context in `*save`. */
static RK_ALWAYS_INLINE rk_status switch_to_thread(rk__worker *worker, void **save, bool may_note) {
    if (may_note && RK_UNLIKELY(rk__sched.watched))
        return switch_watched(worker, NULL, save);
    return rk__context_switch(save, worker->context, settle, worker, worker->thread_errno);
}

/* Switches to `task`, which occupies its stack. */
static RK_ALWAYS_INLINE rk_status enter(rk__worker *worker, rk__task *task, void **save,
                                        bool may_note) {
    rk__stack *stack = task->stack;
    atomic_store_explicit(&stack->trim_in, RK_STACK_TRIM_DELAY, memory_order_relaxed);
    atomic_store_explicit(&stack->holder, 0, memory_order_relaxed);
    atomic_store_explicit(&worker->running_stack, stack->shared ? stack : NULL,
                          memory_order_relaxed);
    if (may_note && RK_UNLIKELY(rk__sched.watched))
        return switch_watched(worker, task, save);
    if (task->context)
        return rk__context_switch(save, task->context, settle, worker, worker->thread_errno);
    return rk__context_start(save, stack->top, first_frame, task, worker->thread_errno);
}

static RK_ALWAYS_INLINE void join_stack(rk__task *task, rk__stack *stack) {
    task->stack = stack;
    rk__stack_set_users(stack, rk__stack_users(stack) + 1);
}

/* Gives `task` a held stack with its frames in place, if that needs no copying, no system call and
 * no lock. */
static RK_ALWAYS_INLINE bool prepare_quickly(rk__worker *worker, rk__task *task) {
    rk__stack *stack = task->stack;
    if (!stack) {
        if (!(stack = rk__stack_from_cache(&worker->stacks, task->sharing == RK_ALWAYS_SHARES)))
            return false;
        join_stack(task, stack);
        stack->occupant = task;
        return true;
    }
    if (!task->holds_stack && !rk__stack_try_hold(stack))
        return false;
    task->holds_stack = stack->occupant != task;
    return RK_LIKELY(!task->holds_stack);
}

/* Queues `task` again, because it cannot run yet. Either `stack` is null, and none is to be had
 * until other tasks have run; or there is no memory to evict the occupant of the held `stack`, and
 * that occupant has to end. */
static RK_COLD void postpone(rk__worker *worker, rk__task *task, rk__stack *stack) {
    if (stack) {
        uint64_t occupant = stack->occupant->id;
        rk__stack_release(&worker->stacks, stack);
        rk__sched.options.hooks.no_memory(occupant);
    }
    rk__run_queue_add(&worker->scheduler->queue, task, RK_RUN_READY);
    worker->head.spent += RK_SLICE;
    rk__os_yield();
}

/* Gives `task` a held stack with its frames in place; or else returns false, having seen to it that
 * the task is made ready again later. */
static bool prepare(rk__worker *worker, rk__task *task) {
    rk__stack *stack = task->stack;
    if (!stack)
        stack = rk__stack_choose(&worker->stacks, task);
    else if (task->holds_stack)
        task->holds_stack = false;
    else if (!rk__stack_hold_or_queue(task))
        return false;
    if (RK_UNLIKELY(!stack || !rk__stack_occupy(stack, task))) {
        postpone(worker, task, stack);
        return false;
    }
    if (!task->stack)
        join_stack(task, stack);
    return true;
}

/* The task that goes on with this slice, if any. */
static RK_ALWAYS_INLINE rk__task *next_in_slice(rk__worker *worker) {
    bool has_budget =
        worker->head.spent < atomic_load_explicit(&worker->head.limit, memory_order_relaxed);
    if (RK_LIKELY(has_budget && rk__run_next_waits(&worker->head.run_next)))
        return rk__run_next_follow(&worker->head.run_next);
    rk__run_next_reopen(&worker->head.run_next);
    if (RK_UNLIKELY(!has_budget))
        return NULL;
    rk__run_queue *queue = &worker->scheduler->queue;
    bool takes = rk__run_queue_length(queue) > 0 && rk__slice_state(worker) == RK_WATCH_RUNNING;
    return takes ? rk__run_queue_take(queue, worker->kind) : NULL;
}

void rk__run_slice(rk__worker *worker, rk__task *task) {
    while (task) {
        if (prepare(worker, task)) {
            begin_running(worker, task, true);
            enter(worker, task, &worker->context, true);
        }
        if (worker->left.yielded) {
            rk__run_queue_add(&worker->scheduler->queue, worker->left.yielded, worker->left.kind);
            worker->left.yielded = NULL;
            break;
        }
        task = worker->left.next ? worker->left.next : next_in_slice(worker);
        worker->left.next = NULL;
    }
    atomic_store_explicit(&worker->running_stack, NULL, memory_order_relaxed);
}

void rk__run_guest(rk__worker *worker, rk__task *task) {
    begin_running(worker, task, true);
    enter(worker, task, &worker->context, true);
}

/* Switches to `next`, which may be null, or else to the thread's own frames. */
static RK_ALWAYS_INLINE rk_status leave_for(rk__worker *worker, rk__task *next, void **save,
                                            bool may_note) {
    if (RK_LIKELY(next && prepare_quickly(worker, next))) {
        begin_running(worker, next, may_note);
        return enter(worker, next, save, may_note);
    }
    worker->left.next = next;
    return switch_to_thread(worker, save, may_note);
}

static RK_NOINLINE rk_status wait_as_guest(rk__task *task, _Atomic uint64_t *word, uint64_t value) {
    rk__worker *guest = task->worker;
    rk__run_next_reopen(&guest->head.run_next);
    atomic_store_explicit(word, value, memory_order_release);
    rk__guest_wait(guest);
    begin_running(guest, task, true);
    return RK_OK;
}

/* Calls `stop` with the task's C++ exceptions taken off the thread and kept in this frame, so that
 * they follow the task to whichever thread resumes it. */
static RK_COLD rk_status carry_exceptions(rk__task *task, enum rk__block_cause cause,
                                          rk_status (*stop)(rk__task *, enum rk__block_cause)) {
    rk__exceptions own = *task->worker->exceptions;
    *task->worker->exceptions = (rk__exceptions){0};
    stop(task, cause);
    *task->worker->exceptions = own;
    return RK_OK;
}

/* rk__task_wait, for every case that its fast path leaves out. */
static RK_NOINLINE rk_status wait_slowly(rk__task *task, enum rk__block_cause cause) {
    rk__worker *worker = task->worker;
    if (rk__has_exceptions(worker->exceptions))
        return carry_exceptions(task, cause, wait_slowly);
    stop_running(worker, task, cause, true);
    if (task->has_thread)
        return wait_as_guest(task, worker->left.word, worker->left.value);
    worker->left.stack = task->stack;
    return leave_for(worker, next_in_slice(worker), &task->context, true);
}

/* When there is a run-next task to switch to, every call here is a tail call. */
rk_status rk__task_wait(rk__task *task, _Atomic uint64_t *word, uint64_t value,
                        enum rk__block_cause cause) {
    rk__worker *worker = task->worker;
    rk__note_unlocked(word);
    rk__assert_unlocked("a wait");
    worker->left.word = word;
    worker->left.value = value;
    if (RK_UNLIKELY(RK_METERING(schedule_delay_ns) || worker->unusual ||
                    !rk__run_next_waits(&worker->head.run_next) || rk__task_charge(task, 0) ||
                    rk__has_exceptions(worker->exceptions)))
        return wait_slowly(task, cause);
    stop_running(worker, task, cause, false);
    worker->left.stack = task->stack;
    return leave_for(worker, rk__run_next_follow(&worker->head.run_next), &task->context, false);
}

static rk_status yield_to_thread(rk__task *task, enum rk__block_cause cause) {
    rk__worker *worker = task->worker;
    if (rk__has_exceptions(worker->exceptions))
        return carry_exceptions(task, cause, yield_to_thread);
    stop_running(worker, task, cause, true);
    if (RK_METERING(schedule_delay_ns))
        rk__note_ready(task);
    worker->left.stack = task->stack;
    worker->left.word = NULL;
    worker->left.yielded = task;
    return switch_to_thread(worker, &task->context, true);
}

void rk__task_yield(rk__task *task, bool urgent, enum rk__block_cause cause) {
    rk__assert_unlocked("a yield");
    if (task->has_thread ||
        (rk__slice_state(task->worker) == RK_WATCH_RELIEVED && rk__stays_relieved(task->worker)))
        return;
    task->worker->has_yielded = cause == RK_BLOCK_YIELD;
    task->worker->left.kind = urgent ? RK_RUN_URGENT : RK_RUN_READY;
    yield_to_thread(task, cause);
}

/* Drops the frames of the running task, and gives up its stack. A task with an own stack keeps the
 * stack if it `will_return`. */
static RK_ALWAYS_INLINE void drop_frames(rk__worker *worker, rk__task *task, bool will_return) {
    rk__stack *stack = task->stack;
    *worker->exceptions = (rk__exceptions){0};
    worker->left.stack = stack;
    worker->left.word = NULL;
    task->context = NULL;
    stack->occupant = NULL;
    if (!(stack->own && will_return)) {
        task->stack = NULL;
        rk__stack_set_users(stack, rk__stack_users(stack) - 1);
    }
}

rk__departure rk__task_restart(rk__task *task) {
    task->context = NULL;
    return enter(task->worker, task, &task->worker->dropped, true);
}

rk__departure rk__task_park(rk__task *task, _Atomic uint64_t *word, uint64_t value,
                            enum rk__block_cause cause) {
    rk__worker *worker = task->worker;
    rk__note_unlocked(word);
    rk__assert_unlocked("a wait");
    stop_running(worker, task, cause, true);
    if (RK_UNLIKELY(task->has_thread)) {
        wait_as_guest(task, word, value);
        return rk__task_restart(task);
    }
    drop_frames(worker, task, true);
    atomic_store_explicit(word, value, memory_order_release);
    return rk__worker_move_on(worker);
}

rk__worker *rk__task_end(rk__task *task) {
    rk__worker *worker = task->worker;
    rk__assert_unlocked("an exit");
    stop_running(worker, task, RK_BLOCK_EXIT, true);
    if (task->stack)
        drop_frames(worker, task, false);
    return worker;
}

rk__departure rk__worker_move_on(rk__worker *worker) {
    rk__task *next = worker->guest ? NULL : next_in_slice(worker);
    rk__stack *stack = worker->left.stack;
    if (next && !next->stack && rk__stack_users(stack) == 0 && !stack->own &&
        stack->shared == (next->sharing == RK_ALWAYS_SHARES)) {
        worker->left.stack = NULL; /* `next` starts on the stack that has just been vacated */
        join_stack(next, stack);
        stack->occupant = next;
        begin_running(worker, next, true);
        return enter(worker, next, &worker->dropped, true);
    }
    return leave_for(worker, next, &worker->dropped, true);
}
