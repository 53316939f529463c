/* count.c: counts the locks that the runtime takes and the cache lines that its schedulers share.
 *
 * A line is *common* if at least half of the schedulers write to it during the run. On few cores a
 * thread runs alone for milliseconds, so that says more than how often a line changes hands.
 *
 * scripts/count-sharing runs it. The library is compiled for ThreadSanitizer, which makes it report
 * each access to memory, and is linked with these functions in place of that tool. Writes inside
 * the C library are not seen.
 */
#include "../../bench/bench.h"
#include "platform/thread.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    LINE_BITS = 23
};

typedef struct {
    _Atomic uintptr_t address;
    _Atomic uint64_t writers; /* a bit for each scheduler */
    _Atomic uint64_t writes;
} line;

static line lines[1 << LINE_BITS];
static _Atomic uint64_t locks;
static _Atomic size_t line_count;
static atomic_bool counting;

static line *line_at(uintptr_t address) {
    for (size_t at = address * 0x9E3779B97F4A7C15U >> (64 - LINE_BITS);; at++) {
        line *entry = &lines[at % RK_COUNT_OF(lines)];
        uintptr_t seen = entry->address;
        if (seen == 0 && atomic_compare_exchange_strong(&entry->address, &seen, address)) {
            require(++line_count < RK_COUNT_OF(lines) / 2, "too many cache lines to count");
            return entry;
        }
        if (seen == address)
            return entry;
    }
}

static void note_write(const volatile void *address) {
    const rk__thread *thread = counting ? rk__thread_self() : NULL;
    if (thread) {
        line *entry = line_at((uintptr_t)address / RK_CACHE_LINE * RK_CACHE_LINE);
        if (!(entry->writers >> thread->shard & 1))
            entry->writers |= (uint64_t)1 << thread->shard;
        entry->writes++;
    }
}

/* Every atomic read-modify-write counts as a lock. */
static void note_lock(const volatile void *address) {
    if (counting && rk__thread_self())
        locks++;
    note_write(address);
}

void scaling_window(bool opens, long operations) {
    counting = opens;
    if (opens)
        return;
    uint64_t common = 0, schedulers = 0;
    for (const line *entry = lines; entry < lines + RK_COUNT_OF(lines); entry++)
        schedulers |= entry->writers;
    const line *busiest = &(line){0};
    for (const line *entry = lines; entry < lines + RK_COUNT_OF(lines); entry++) {
        if (2 * __builtin_popcountll(entry->writers) >= __builtin_popcountll(schedulers)) {
            common += entry->writes;
            busiest = entry->writes > busiest->writes ? entry : busiest;
        }
    }
    char address[24];
    snprintf(address, sizeof address, "%zx", (size_t)busiest->address);
    extra_number("locks", (double)locks / (double)operations);
    extra_number("common_writes", (double)common / (double)operations);
    extra_number("busiest_writes", (double)busiest->writes / (double)operations);
    extra_text("busiest_line", address);
}

/* The names and types below are fixed by the compiler and the linker. */
/* NOLINTBEGIN */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

int __real_pthread_mutex_trylock(pthread_mutex_t *mutex);

int __wrap_pthread_mutex_trylock(pthread_mutex_t *mutex) {
    note_lock(mutex);
    return __real_pthread_mutex_trylock(mutex);
}

/* A thread that only waits for a core keeps its scheduler, as it would on a machine with enough. */
bool __wrap_rk__relieve(void) {
    return false;
}

/* The janitor empties the shards by the clock, and this run is a thousand times slower than a real
 * one. */
bool __wrap_rk__janitor_start(void) {
    return true;
}

void __wrap_rk__janitor_stop(void) {}

void __tsan_init(void) {}

void __tsan_read_range(void *start, long size) {
    (void)start, (void)size;
}

void __tsan_write_range(void *start, long size) {
    for (long at = 0; at < size; at += RK_CACHE_LINE)
        note_write((char *)start + at);
}

void __tsan_atomic_thread_fence(int order) {
    (void)order;
    atomic_thread_fence(memory_order_seq_cst);
}

void __tsan_atomic_signal_fence(int order) {
    (void)order;
}

#define PLAIN(bytes)                                                                               \
    void __tsan_read##bytes(void *address) {                                                       \
        (void)address;                                                                             \
    }                                                                                              \
    void __tsan_write##bytes(void *address) {                                                      \
        note_write(address);                                                                       \
    }

#define CHANGE(bits, name, builtin)                                                                \
    uint##bits##_t __tsan_atomic##bits##_##name(volatile void *address, uint##bits##_t value,      \
                                                int order) {                                       \
        (void)order;                                                                               \
        note_lock(address);                                                                        \
        return builtin((volatile uint##bits##_t *)address, value, __ATOMIC_SEQ_CST);               \
    }

#define COMPARE(bits, name)                                                                        \
    bool __tsan_atomic##bits##_##name(volatile void *address, void *expected,                      \
                                      uint##bits##_t value, int order, int failure) {              \
        (void)order, (void)failure;                                                                \
        note_lock(address);                                                                        \
        return __atomic_compare_exchange_n((volatile uint##bits##_t *)address,                     \
                                           (uint##bits##_t *)expected, value, false,               \
                                           __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);                    \
    }

#define ATOMIC(bits)                                                                               \
    uint##bits##_t __tsan_atomic##bits##_load(const volatile void *address, int order) {           \
        (void)order;                                                                               \
        return __atomic_load_n((const volatile uint##bits##_t *)address, __ATOMIC_SEQ_CST);        \
    }                                                                                              \
    void __tsan_atomic##bits##_store(volatile void *address, uint##bits##_t value, int order) {    \
        (void)order;                                                                               \
        note_write(address);                                                                       \
        __atomic_store_n((volatile uint##bits##_t *)address, value, __ATOMIC_SEQ_CST);             \
    }                                                                                              \
    CHANGE(bits, exchange, __atomic_exchange_n)                                                    \
    CHANGE(bits, fetch_add, __atomic_fetch_add)                                                    \
    CHANGE(bits, fetch_sub, __atomic_fetch_sub)                                                    \
    CHANGE(bits, fetch_and, __atomic_fetch_and)                                                    \
    CHANGE(bits, fetch_or, __atomic_fetch_or)                                                      \
    CHANGE(bits, fetch_xor, __atomic_fetch_xor)                                                    \
    COMPARE(bits, compare_exchange_strong)                                                         \
    COMPARE(bits, compare_exchange_weak)

PLAIN(1)
PLAIN(2)
PLAIN(4)
PLAIN(8)
PLAIN(16)
ATOMIC(8)
ATOMIC(16)
ATOMIC(32)
ATOMIC(64)
/* NOLINTEND */
