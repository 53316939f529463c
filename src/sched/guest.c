/* guest.c: tasks that have a thread to themselves: one that we start, or one of the host's.
 *
 * Such a thread is a guest: it serves no scheduler. While its task runs, it keeps a hold
 * (rk__sched_hold), so that no deadlock is reported. Whoever wakes the task takes that hold on the
 * guest's behalf, so that the runtime never looks stuck between the wake and the run.
 */
#include "memory/pool.h"
#include "platform/fault.h"
#include "platform/lock.h"
#include "sched/seeded.h"
#include "sched/worker.h"

/* Room for a library's thread-local state and its destructors; the task has a stack of its own. */
#define GUEST_STACK ((size_t)1 << 20)

static struct {
    RK_MUTEX(RK_RANK_GUESTS) mutex;
    rk__condition none_left;
    size_t count;
    rk__os_thread last_ended;
    bool has_exit_key;
    pthread_key_t exit_key; /* set on each attached thread, so that its exit is noticed */
} guests;

/* The values of `exit_key`. */
static const char attached, exiting;

static rk__worker *new_guest(void) {
    rk__worker *guest = rk__pool_zalloc(sizeof *guest);
    if (!guest)
        return NULL;
    rk__mutex_lock(&guests.mutex);
    guest->scheduler = &rk__sched.schedulers[guests.count++ % rk__sched.options.schedulers];
    rk__mutex_unlock(&guests.mutex);
    guest->guest = true;
    atomic_init(&guest->head.limit, UINT64_MAX);
    return guest;
}

static void free_guest(rk__worker *guest, bool own_thread) {
    rk__pool_free(guest, sizeof *guest);
    rk__mutex_lock(&guests.mutex);
    rk__os_thread earlier =
        own_thread ? rk__os_thread_retire(&guests.last_ended) : (rk__os_thread){0};
    if (--guests.count == 0)
        rk__condition_wake_all(&guests.none_left);
    rk__mutex_unlock(&guests.mutex);
    rk__os_thread_join(&earlier);
}

void rk__guests_stop(void) {
    rk__mutex_lock(&guests.mutex);
    while (guests.count > 0)
        rk__condition_wait(&guests.none_left, &guests.mutex, RK_NEVER);
    rk__os_thread_join(&guests.last_ended);
    if (guests.has_exit_key)
        pthread_key_delete(guests.exit_key);
    guests.has_exit_key = false;
    rk__mutex_unlock(&guests.mutex);
}

void rk__guest_wake(rk__worker *guest) {
    rk__sched_hold();
    rk__event_set(&guest->wake_event);
}

void rk__guest_wait(rk__worker *guest) {
    rk__sched_release();
    rk__event_wait(&guest->wake_event);
    atomic_store_explicit(&guest->busy_since, rk__os_now(), memory_order_relaxed);
}

static void enter_thread(rk__worker *guest) {
    atomic_store_explicit(&guest->thread_id, rk__os_thread_id(), memory_order_relaxed);
    atomic_store_explicit(&guest->busy_since, rk__os_now(), memory_order_relaxed);
    rk__worker_enter(guest);
}

static void *guest_main(void *argument) {
    rk__worker *guest = argument;
    rk__os_adopt_thread("rk-process");
    void *fault_stack = rk__fault_stack_open();
    enter_thread(guest);
    rk__event_wait(&guest->wake_event);
    if (guest->head.running)
        rk__run_guest(guest, guest->head.running);
    rk__worker_leave(guest);
    rk__fault_stack_close(fault_stack);
    rk__sched_release();
    free_guest(guest, true);
    return NULL;
}

bool rk__task_own_thread(rk__task *task) {
    if (!task->stack && !rk__task_own_stack(task, 0))
        return false;
    if (rk__is_seeded) /* there is only one thread, so the task never leaves it */
        return true;
    rk__worker *guest = new_guest();
    if (!guest)
        return false;
    guest->head.running = task;
    if (!rk__os_thread_start(NULL, GUEST_STACK, guest_main, guest)) {
        free_guest(guest, false);
        return false;
    }
    task->worker = guest;
    task->has_thread = true;
    return true;
}

/* The destructor of `exit_key`. It waits for the second round of destructors, because the host may
 * have one of its own that still uses the process, or detaches it. */
static void on_thread_exit(void *value) {
    if (value == &attached)
        pthread_setspecific(guests.exit_key, &exiting);
    else
        rk__sched.options.hooks.thread_exits(rk__running_task());
}

static bool watch_for_exit(void) {
    rk__mutex_lock(&guests.mutex);
    if (!guests.has_exit_key)
        guests.has_exit_key = pthread_key_create(&guests.exit_key, on_thread_exit) == 0;
    bool has_key = guests.has_exit_key;
    rk__mutex_unlock(&guests.mutex);
    return has_key && pthread_setspecific(guests.exit_key, &attached) == 0;
}

rk__worker *rk__thread_attach(void) {
    char *low, *high;
    rk__worker *guest = rk__os_thread_stack(&low, &high) ? new_guest() : NULL;
    if (!guest)
        return NULL;
    if (!watch_for_exit()) {
        free_guest(guest, false);
        return NULL;
    }
    guest->stack_low = low;
    guest->stack_top = high;
    enter_thread(guest);
    rk__sched_hold();
    return guest;
}

bool rk__is_on_thread_stack(const rk__task *task, const void *address) {
    const rk__worker *guest = task->worker;
    return (uintptr_t)address - (uintptr_t)guest->stack_low <
           (size_t)(guest->stack_top - guest->stack_low);
}

void rk__task_attach(rk__task *task, rk__worker *guest) {
    task->has_thread = true;
    rk__worker_take_on(guest, task);
}

void rk__thread_detach(rk__worker *guest) {
    pthread_setspecific(guests.exit_key, NULL);
    rk__worker_leave(guest);
    rk__sched_release();
    free_guest(guest, false);
}
