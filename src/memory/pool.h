/* pool.h: the runtime's allocator. Any thread may allocate, and any may free.
 *
 * Every function that allocates returns null when memory has run out. The caller gives the size
 * again when it frees, so objects carry no header. They are aligned to 16 bytes, and up to a page
 * one whose size is a power of two is aligned to that size.
 */
#ifndef RK_MEMORY_POOL_H
#define RK_MEMORY_POOL_H

#include "platform/thread.h"

#define RK_POOL_MAX ((size_t)32768) /* anything larger takes whole pages */

RK_API void *rk__pool_alloc_slow(size_t size);
RK_API void rk__pool_free_slow(void *object, size_t size);

/* Sizes go up by 16 to 256, then in four steps for each doubling. */
static RK_ALWAYS_INLINE unsigned rk__size_class(size_t size) {
    if (RK_LIKELY(size <= 256))
        return (unsigned)(size - 1) >> 4;
    unsigned top = 63 - (unsigned)__builtin_clzll(size - 1);
    return 16 + (top - 8) * 4 + (unsigned)((size - 1) >> (top - 2) & 3);
}

/* Checked and sanitized builds take the slow path, which poisons and injects faults. */
#define RK_POOL_FAST (!RK_CHECKED && !RK_ASAN)

/* Allocates `size` bytes, which must not be zero. */
static RK_ALWAYS_INLINE void *rk__pool_alloc(size_t size) {
    rk__thread *thread = RK_POOL_FAST ? rk__thread_self() : NULL;
    if (RK_LIKELY(thread && size <= RK_POOL_MAX)) {
        rk__bin *bin = &thread->bins[rk__size_class(size)];
        void **object = bin->list;
        if (RK_LIKELY(object)) {
            bin->list = *object;
            bin->room++;
            return object;
        }
    }
    return rk__pool_alloc_slow(size);
}

/* Objects that are allocated one after another lie in runs, at even steps up or down. For a chain
 * of those that another core wrote last, this fetches the one that is probably a few links after
 * `next`, and returns true. Where a run ends it returns false; and if the chain `is_long`, fetches
 * both sides of the start of the next run. */
#define RK_LONG_RUN 16
static RK_ALWAYS_INLINE bool rk__prefetch_ahead(const void *object, const void *next,
                                                bool is_long) {
    const uintptr_t links = 12, lines = 9, longest_step = 512;
    uintptr_t step = (uintptr_t)next - (uintptr_t)object;
    if (RK_LIKELY(step + longest_step <= 2 * longest_step)) {
        uintptr_t guess = (uintptr_t)next + links * step;
#if defined(__x86_64__)
        __asm__("prefetchw (%0)" : : "r"(guess)); /* compilers emit it only when told of the CPU */
#else
        __builtin_prefetch((const void *)guess, 1);
#endif
        return true;
    }
    __builtin_prefetch(next);
    for (uintptr_t line = 0; is_long && next && line <= 2 * lines; line++)
        __builtin_prefetch((const void *)((uintptr_t)next + (line - lines) * RK_CACHE_LINE));
    return false;
}

/* Frees an `object`, which must not be null, of the `size` that it was allocated with. */
static RK_ALWAYS_INLINE void rk__pool_free(void *object, size_t size) {
    rk__thread *thread = RK_POOL_FAST ? rk__thread_self() : NULL;
    if (RK_LIKELY(thread && size <= RK_POOL_MAX)) {
        rk__bin *bin = &thread->bins[rk__size_class(size)];
        if (RK_LIKELY(bin->room > 0)) {
            *(void **)object = bin->list;
            bin->list = object;
            bin->room--;
            return;
        }
    }
    rk__pool_free_slow(object, size);
}

RK_API void *rk__pool_zalloc(size_t size);

/* Zeroed memory for what outlives runtimes, such as atoms. The memory comes from malloc, and goes
 * back with `free`. */
void *rk__lasting_zalloc(size_t size);

/* Returns what `thread` has cached. */
void rk__pool_flush(rk__thread *thread);

/* Returns what the shards have cached to its pages, so that those can be trimmed. */
void rk__pool_drain(void);

/* In the checked variety, makes the nth allocation from now fail, once; zero makes none fail.
 * Returns how far the last countdown had to go. */
long rk__pool_fail_nth(long n);

/* Counts one allocation that does not come from the pool, and says whether it is to fail. */
bool rk__pool_injected_fault(void);

#endif
