/* thread.h: what each thread of the runtime keeps for itself.
 *
 * A process may resume on another thread, and compilers keep the address of a thread-local
 * variable across calls. So code that runs in a process reaches its thread's state through one
 * such variable, read only by the assembly below, which the compiler neither caches nor moves.
 * Any other thread-local variable must be used only by functions that cannot switch processes.
 */
#ifndef RK_PLATFORM_THREAD_H
#define RK_PLATFORM_THREAD_H

#include "platform/compiler.h"

#define RK_SIZE_CLASSES 44

/* Free objects of one size, linked through their first word. */
typedef struct {
    void *list;
    uint32_t room; /* how many more `list` takes before it is a full batch */
    void *spare;   /* a full batch, or null */
} rk__bin;

/* Ids of free slots of one table; see slots.h. */
#define RK_SLOT_CACHE 64
typedef struct {
    struct rk__slots *table;
    uint32_t count;
    uint64_t ids[RK_SLOT_CACHE];
} rk__slot_cache;

enum {
    RK_SLOTS_OF_PROCESSES,
    RK_SLOTS_OF_TIMERS,
    RK_SLOT_TABLES
};

typedef struct rk__thread {
    struct rk__event_buffer *events; /* the telemetry floor's */
    size_t message_words;            /* the heap floor's: the length of its last nested message */
    uint32_t message_run;            /* the heap floor's too; see rk__prefetch_ahead */
    uint32_t shard;                  /* the memory floor's; see shard.h */
    _Atomic bool awaits_lock;        /* relaxed: a hint for the watchdog; see lock.c */
    struct rk__reader *reader;       /* the table floor's; null until it uses a table */
    void (*give_back_reader)(struct rk__reader *reader);
    void *dropped_fiber; /* see fiber.c */
    rk__bin bins[RK_SIZE_CLASSES];
    rk__slot_cache slots[RK_SLOT_TABLES];
} rk__thread;

extern RK_API __thread rk__thread *rk__this_thread __attribute__((tls_model("initial-exec")));

/* The calling thread's record; null on a thread that the runtime does not know. */
static RK_ALWAYS_INLINE rk__thread *rk__thread_self(void) {
    rk__thread *thread;
#if defined(__x86_64__)
    __asm__ volatile("movq rk__this_thread@gottpoff(%%rip), %0\n\t"
                     "movq %%fs:(%0), %0"
                     : "=r"(thread));
#elif defined(__aarch64__)
    uintptr_t base;
    __asm__ volatile("mrs %1, tpidr_el0\n\t"
                     "adrp %0, :gottprel:rk__this_thread\n\t"
                     "ldr %0, [%0, :gottprel_lo12:rk__this_thread]\n\t"
                     "ldr %0, [%1, %0]"
                     : "=&r"(thread), "=&r"(base));
#else
#error "Rookery runs on x86-64 and AArch64"
#endif
    return thread;
}

/* Makes the zeroed `thread` the caller's record, until rk__thread_leave. */
void rk__thread_enter(rk__thread *thread);

#endif
