/* compiler.h: attributes, the tiers of checking, and the arithmetic that every floor uses. */
#ifndef RK_PLATFORM_COMPILER_H
#define RK_PLATFORM_COMPILER_H

#include "rookery/base.h"

#define RK_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define RK_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define RK_COLD __attribute__((cold, noinline))
#define RK_NOINLINE __attribute__((noinline))
#define RK_ALWAYS_INLINE inline __attribute__((always_inline))

/* A function that switches away for good, and so never returns. Declared so, it would never be
 * reached by a jump; and each call that does not return costs the next task a mispredicted return.
 * Its result means nothing. */
typedef rk_status rk__departure;

#define RK_CACHE_LINE 64
#define RK_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define RK_CONTAINER_OF(pointer, type, member)                                                     \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Each object file of our libraries has this local symbol, which takes no memory. It tells our
 * static functions from a program's, even when both are linked into one file; see
 * rk__code_owner_of. */
#define RK_LIBRARY_MARK "rk__library_mark"
#ifdef RK_IN_LIBRARY
__asm__(".set " RK_LIBRARY_MARK ", 1");
#endif

#ifndef RK_CHECKED
#define RK_CHECKED 0
#endif

#ifdef __has_feature
#define RK__HAS_FEATURE(name) __has_feature(name)
#else
#define RK__HAS_FEATURE(name) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || RK__HAS_FEATURE(address_sanitizer)
#define RK_ASAN 1
#else
#define RK_ASAN 0
#endif
#if defined(__SANITIZE_THREAD__) || RK__HAS_FEATURE(thread_sanitizer)
#define RK_TSAN 1
#else
#define RK_TSAN 0
#endif

/* Reports a broken invariant and aborts the OS process. */
RK_NORETURN RK_COLD void rk__panic(const char *file, int line, const char *what);

/* RK_REQUIRE stays in every build; RK_ASSERT runs only in the checked variety. */
#define RK_REQUIRE(condition)                                                                      \
    (RK_LIKELY(condition) ? (void)0 : rk__panic(__FILE__, __LINE__, #condition))
#define RK_ASSERT(condition) (RK_CHECKED ? RK_REQUIRE(condition) : (void)0)

/* -1, 0 or 1, for numbers of any type. */
#define RK_ORDER_OF(a, b) (((a) > (b)) - ((a) < (b)))

static inline size_t rk__min(size_t a, size_t b) {
    return a < b ? a : b;
}

static inline size_t rk__max(size_t a, size_t b) {
    return a > b ? a : b;
}

/* `unit` is a power of two. */
static inline size_t rk__round_up(size_t n, size_t unit) {
    return (n + unit - 1) & ~(unit - 1);
}

/* The smallest k with 2^k >= n. */
static inline unsigned rk__log2_ceil(size_t n) {
    return n <= 1 ? 0 : 64 - (unsigned)__builtin_clzll(n - 1);
}

#endif
