/* os.h: everything that the core asks of the operating system. */
#ifndef RK_PLATFORM_OS_H
#define RK_PLATFORM_OS_H

#include "platform/compiler.h"

#include <pthread.h>
#include <stdatomic.h>

#define RK_NEVER INT64_MAX
#define RK_NS_PER_SECOND 1000000000

/* CLOCK_MONOTONIC in nanoseconds. Above this floor, timeouts use rk_now instead. */
int64_t rk__os_now(void);

/* The same clock, some milliseconds behind, at a fraction of the cost. */
int64_t rk__os_coarse_now(void);

/* Nanoseconds since 1970. */
int64_t rk__os_wall_clock(void);

/* A number that differs from call to call and from run to run. It is not fit for secrets. */
uint64_t rk__os_seed(void);

/* An environment variable's value; null if it is not set, or if the program is set-user-ID. */
const char *rk__os_variable(const char *name);

/* The last part of the name that the program was started by. */
const char *rk__os_program_name(void);

size_t rk__os_page_size(void);

/* Zeroed, writable pages at a multiple of `alignment` (zero, or a power of two); or null. */
void *rk__os_map(size_t size, size_t alignment);
void rk__os_unmap(void *start, size_t size);

/* Whether a guard can be a guard region: a mark in the page tables, which needs no mapping of its
 * own. False under LeakSanitizer, which would read it. */
bool rk__os_has_guard_regions(void);

/* Maps `count` adjacent stacks of `size` bytes, whose lowest `guard` bytes fault; or returns null.
 * Without `guard_regions`, each stack takes two of the limited number of mappings. */
void *rk__os_map_stacks(size_t count, size_t size, size_t guard, bool guard_regions);

/* Gives the whole pages in a range back to the system. They stay mapped, and read as zeros. */
void rk__os_discard(void *start, size_t size);

/* Asks for huge pages in a range, or forbids them. Forbid them before discarding part of a huge
 * page: otherwise the kernel gathers what is left into one again, and so fills the holes. */
void rk__os_use_huge_pages(void *start, size_t size, bool use);

/* Sleeps while `*word` is `expected`, until woken or `deadline`. May return early. */
void rk__os_wait(_Atomic uint32_t *word, uint32_t expected, int64_t deadline);
void rk__os_wake_one(_Atomic uint32_t *word);
void rk__os_wake_all(_Atomic uint32_t *word);

/* Offers the CPU to another thread. */
void rk__os_yield(void);

/* A thread that has yet to be joined. Zeroed, it is none. */
typedef struct {
    pthread_t handle;
    bool started;
} rk__os_thread;

/* Starts a thread with at least `stack_size` bytes of stack for its frames. `thread` is null for a
 * thread that will call rk__os_thread_retire. */
bool rk__os_thread_start(rk__os_thread *thread, size_t stack_size, void *(*body)(void *),
                         void *argument);

/* As rk__os_thread_start, for a thread that blocks every signal but those of faults, and so never
 * takes one that is meant for the host. */
bool rk__os_deaf_thread_start(rk__os_thread *thread, size_t stack_size, void *(*body)(void *),
                              void *argument);

/* Waits for `thread` to end, unless it is none, and makes it none. */
void rk__os_thread_join(rk__os_thread *thread);

/* For a pool whose threads end by themselves: each joins the one that ended before it, and whoever
 * stops the pool joins `*last`. Call this under the pool's lock, and join the result after it. */
static inline rk__os_thread rk__os_thread_retire(rk__os_thread *last) {
    rk__os_thread earlier = *last;
    *last = (rk__os_thread){pthread_self(), true};
    return earlier;
}

/* Names the calling thread for debuggers, makes its timed sleeps precise, and gives it the initial
 * floating-point mode in place of its creator's. */
void rk__os_adopt_thread(const char *name);

/* The bounds of the calling thread's own stack. */
bool rk__os_thread_stack(char **low, char **high);

static inline void rk__cpu_relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

#endif
