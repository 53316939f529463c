/* admission.h: the limits on threads, and which tasks may run once they are reached.
 *
 * Each relieved worker is in a stretch: one task keeps its thread. Past a limit on stretches, the
 * tasks that are likeliest to start another are held back, so the last threads stay free for
 * timers, the poller and the other tasks. Model: admission.pml. Design: docs/design/scheduler.md
 */
#ifndef RK_SCHED_ADMISSION_H
#define RK_SCHED_ADMISSION_H

#include "sched/sched.h"

typedef enum {
    RK_STRETCH_BUSY,    /* its thread computes */
    RK_STRETCH_ASLEEP,  /* its thread is asleep in the kernel */
    RK_STRETCH_DORMANT, /* asleep, and the watchdog has nothing left to report of it */
    RK_STRETCH_KINDS
} rk__stretch_kind;

/* The classes of task, in the order in which they are held back. */
typedef enum {
    RK_CLASS_SUSPECT, /* known to keep its thread */
    RK_CLASS_NEW,     /* it has never run */
    RK_CLASS_PROVEN,  /* it has run, and is not known to keep its thread */
    RK_HELD_CLASSES
} rk__task_class;

/* Values of a task's `suspicion`. One sighting may be a fluke, so a task is held back as a suspect
 * only once it has slept again. A task that waits to make an announced call is a suspect for
 * one run, with no early hand-off. */
enum {
    RK_SUSPECT_CONFIRMED = RK_SUSPECT_SLEEPS / 2,
    RK_SUSPECT_SEEN_ONCE = RK_SUSPECT_CONFIRMED - 1,
    RK_SUSPECT_ANNOUNCED = 64, /* added to the count, as RK_SUSPECT_COMPUTES is */
    RK_SUSPECT_AWAITS_THREAD = RK_SUSPECT_ANNOUNCED | 1
};

/* Bit `1 << class` is set while that class is barred, and RK_PRESSURE_HELD while a task is held.
 * Sequentially consistent: a stretch ends and then sleepers are woken; a scheduler says that it
 * sleeps, and then reads this. */
#define RK_PRESSURE_HELD (1U << RK_HELD_CLASSES)
extern __attribute__((visibility("hidden"))) _Atomic unsigned rk__pressure;

static inline bool rk__is_barred(rk__task_class class) {
    return atomic_load(&rk__pressure) & 1U << class;
}

void rk__admission_start(const rk__sched_options *options);

/* For spares.c, with the workers' mutex held. */
void rk__stretch_count(rk__stretch_kind kind, int change);
bool rk__stretch_is_allowed(rk__stretch_kind kind);

/* How many idle threads to keep started, so that there is a reserve if the system refuses more. */
size_t rk__admission_headroom(void);

/* The first lowers the limits, since the system has refused a thread, and the second puts them
 * back. The mutex is held. */
void rk__admission_refused(size_t idle_threads);
void rk__admission_restore(void);

/* The stretches of one kind, and of all. */
size_t rk__stretches_of(rk__stretch_kind kind);
size_t rk__stretches(void);

/* Between slices, under pressure: a held task that may now run, or else one from the worker's queue
 * that need not be held, or null. */
rk__task *rk__admit_next(rk__worker *worker);

/* Whether a held task may now run. */
bool rk__admission_has_work(void);

size_t rk__held_tasks(void);

/* For the watchdog: reports a limit that has been reached, asks again for a thread that was
 * refused, and lets out killed tasks and those that have only computed. */
void rk__admission_review(int64_t now);

#endif
