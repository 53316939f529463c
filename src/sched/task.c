/* task.c: making tasks runnable, and what the floors above ask about a task. */
#include "sched/consolidation.h"
#include "sched/seeded.h"
#include "sched/worker.h"
#include "telemetry/emit.h"

enum {
    SERIALS_AT_ONCE = 1024
};

/* Whether the caller is a task that will soon give its scheduler to a run-next task. If it was
 * relieved a moment ago, and has not noticed, the watchdog finds the run-next task. */
static bool has_slice(rk__worker *worker) {
    return worker && rk__slice_state(worker) == RK_WATCH_RUNNING;
}

void rk__enqueue(rk__task *task, rk__run_queue_kind kind) {
    rk__worker *worker = rk__worker_self();
    rk__scheduler *scheduler = worker ? worker->scheduler : rk__sched.schedulers;
    rk__run_queue_add(&scheduler->queue, task, kind);
    /* A worker between slices is about to look at its queue, and announces what it leaves. */
    bool between = worker && !worker->guest && rk__slice_state(worker) == RK_WATCH_BETWEEN;
    if (!between && !(has_slice(worker) && rk__is_home(scheduler)))
        rk__announce_work();
}

void rk__task_wake_unnoted(rk__task *task) {
    rk__worker *worker = rk__worker_self();
    rk__task_prefetch_frames(task);
    if (RK_UNLIKELY(task->has_thread)) {
        rk__guest_wake(task->worker);
    } else if (RK_UNLIKELY(!has_slice(worker) || rk__task_is_suspect(task))) {
        rk__enqueue(task, RK_RUN_URGENT);
    } else if ((task = rk__run_next_put(&worker->head.run_next, task))) {
        rk__enqueue(task, RK_RUN_READY);
    }
}

static RK_COLD void note_and_wake(rk__task *task) {
    rk__note_ready(task);
    rk__task_wake_unnoted(task);
}

/* Every call is a tail call, so this needs no frame. */
void rk__task_wake(rk__task *task) {
    if (RK_METERING(schedule_delay_ns))
        note_and_wake(task);
    else
        rk__task_wake_unnoted(task);
}

void rk__task_start(rk__task *task, rk__task *parent) {
    rk__worker *worker = parent->worker;
    rk__run_queue *queue = &worker->scheduler->queue;
    if (task->has_thread || (has_slice(worker) && !rk__run_next_waits(&worker->head.run_next) &&
                             rk__run_queue_length(queue) == 0)) {
        rk__task_wake(task); /* a lone child is not worth waking a core for */
        return;
    }
    if (RK_METERING(schedule_delay_ns))
        rk__note_ready(task);
    rk__run_queue_add_new(queue, task, parent);
    rk__announce_work();
}

static RK_ALWAYS_INLINE void set_on_scheduler(rk__timer *timer, int64_t deadline) {
    rk__scheduler *scheduler = rk__worker_self()->scheduler;
    /* The scheduler may be asleep, if the caller is a guest or has been relieved. */
    if (rk__wheel_add(&scheduler->wheel, timer, deadline))
        rk__wake_scheduler(scheduler);
}

static RK_COLD void set_when_seeded(rk__timer *timer, int64_t deadline) {
    if (!rk__seeded_set_timer(timer, deadline))
        set_on_scheduler(timer, deadline);
}

void rk__timer_set(rk__timer *timer, int64_t deadline) {
    if (RK_UNLIKELY(rk__is_seeded))
        set_when_seeded(timer, deadline);
    else
        set_on_scheduler(timer, deadline);
}

uint64_t rk__task_serial(rk__task *task) {
    static _Atomic uint64_t issued; /* relaxed: only uniqueness matters */
    rk__worker_head *head = rk__head_of(task->worker);
    if (RK_UNLIKELY(head->next_serial == head->serial_limit)) {
        head->next_serial =
            atomic_fetch_add_explicit(&issued, SERIALS_AT_ONCE, memory_order_relaxed);
        head->serial_limit = head->next_serial + SERIALS_AT_ONCE;
    }
    return ++head->next_serial;
}

bool rk__task_own_stack(rk__task *task, size_t size) {
    task->stack = rk__stack_new_own(size);
    return task->holds_stack = task->stack != NULL;
}

bool rk__is_unlendable_local(const void *address) {
    const rk__task *task = rk__running_task();
    const rk__stack *stack = task ? task->stack : NULL;
    return stack && !stack->own && (uintptr_t)address - (uintptr_t)stack->base < stack->size;
}

void rk__task_end_catches(rk__task *task) {
    /* A destructor may yield, so the task's thread is looked up each time. */
    while (RK_UNLIKELY(task->worker->exceptions->caught) && rk__end_catch()) {
    }
}

void rk__task_discard(rk__task *task) {
    if (task->stack) {
        rk__stack_set_users(task->stack, 0);
        rk__stack_release(&(rk__stack_cache){0}, task->stack);
    }
    if (task->has_thread) {
        task->worker->head.running = NULL;
        rk__guest_wake(task->worker);
    }
}

const void *rk__task_stack_top(const rk__task *task) {
    return task->stack ? task->stack->top : task->worker->stack_top;
}

size_t rk__task_frame_bytes(const rk__task *task) {
    return task->context ? (size_t)(task->stack->top - (char *)task->context) : 0;
}

bool rk__task_give_up_stack(rk__task *task, const struct rk__stack *stack) {
    if (!task->holds_stack || task->stack != stack)
        return false;
    task->holds_stack = false;
    return true;
}

bool rk__task_overflowed(const rk__task *task, const void *address) {
    return task->stack && rk__stack_guard_holds(task->stack, address);
}
