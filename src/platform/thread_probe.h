/* thread_probe.h: what the system says of a thread: its CPU time, and whether it is asleep. */
#ifndef RK_PLATFORM_THREAD_PROBE_H
#define RK_PLATFORM_THREAD_PROBE_H

#include "platform/compiler.h"

#include <time.h>

/* The system's number for the calling thread. Any thread may probe with it. */
int rk__os_thread_id(void);

/* The clock of a thread's CPU time. */
clockid_t rk__os_thread_clock(int thread);

/* The nanoseconds that a thread has run for; zero if it has ended. */
int64_t rk__os_thread_cpu_time(int thread);

typedef enum {
    RK_THREAD_UNKNOWN,
    RK_THREAD_RUNNABLE, /* on a core, or waiting for one */
    RK_THREAD_ASLEEP
} rk__thread_state;

/* This reads a file, and so costs ten times as much as the CPU time. */
rk__thread_state rk__os_thread_state(int thread);

/* How often the calling thread has gone to sleep. Being preempted does not count. */
long rk__os_thread_sleeps(void);

#endif
