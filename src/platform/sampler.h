/* sampler.h: interrupts each thread whenever it has used a given amount of CPU time.
 *
 * Each thread gets a timer on its own CPU clock. Linux raises such a timer's signal as the thread
 * returns to user mode, so a thread that is asleep gets none, and no system call is cut short.
 * Design: docs/design/profiling.md
 */
#ifndef RK_PLATFORM_SAMPLER_H
#define RK_PLATFORM_SAMPLER_H

#include "platform/compiler.h"

#include <signal.h>

/* Runs in a signal handler. `context` is the thread's ucontext_t, and `periods` is how many have
 * passed since its last call. */
typedef void rk__sample_fn(const void *context, unsigned periods);

/* Takes the sampler's signal out of `mask`, which is the host's, for the threads that will run
 * processes. */
void rk__sampler_exempt(sigset_t *mask);

/* There is one sampler, and one thread at a time uses it. `period` is in nanoseconds. */
void rk__sampler_start(int64_t period, rk__sample_fn *take);

/* Gives timers to the threads that have none. Returns false if the host has taken the signal. */
bool rk__sampler_find_threads(void);

/* After this `take` is not running, and the signal is handled as it was before. */
void rk__sampler_stop(void);

/* Lets one other user share the signal, whether or not the sampler runs, until it releases that.
 * Its timers call `take`, which has to bear being called late. rk__sampler_borrowed_timer is as
 * rk__thread_timer_start, and also fails for a thread that must not get the signal. */
void rk__sampler_borrow_signal(rk__sample_fn *take);
int rk__sampler_borrowed_timer(int thread, int64_t period);
void rk__sampler_release_signal(void);

/* The name of the calling thread. A signal handler may call this. */
void rk__os_thread_name(char name[static 16]);

/* The CPU time of all threads, past and present, in nanoseconds. */
int64_t rk__os_process_cpu_time(void);

#endif
