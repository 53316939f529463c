/* fiber.h: telling AddressSanitizer, ThreadSanitizer and Valgrind about stacks that we switch.
 *
 * AddressSanitizer and Valgrind are found at run time, so a user's program can use them with the
 * ordinary library. ThreadSanitizer must see every atomic, and so needs a library built with it.
 */
#ifndef RK_PLATFORM_FIBER_H
#define RK_PLATFORM_FIBER_H

#include "platform/compiler.h"

/* For a function that switches stacks or reads whole frames: its locals stay on the real stack. */
#if RK_TSAN && __has_attribute(disable_sanitizer_instrumentation)
#define RK_UNWATCHED __attribute__((noinline, disable_sanitizer_instrumentation)) /* calls too */
#else
#define RK_UNWATCHED __attribute__((noinline, no_sanitize("address", "thread")))
#endif

/* Fences for what only unwatched code reads. ThreadSanitizer supports none, and needs none. */
#if RK_TSAN
#define rk__acquire_fence() __atomic_signal_fence(__ATOMIC_ACQUIRE)
#define rk__release_fence() __atomic_signal_fence(__ATOMIC_RELEASE)
#else
#define rk__acquire_fence() __atomic_thread_fence(__ATOMIC_ACQUIRE)
#define rk__release_fence() __atomic_thread_fence(__ATOMIC_RELEASE)
#endif

/* Whether any of the three tools is present. */
bool rk__memory_is_watched(void);

/* Whether each switch must go through rk__fiber_leave and rk__fiber_arrive. */
bool rk__fibers_are_watched(void);

/* What the tools know of frames that have been switched away from. It is kept in those frames. */
typedef struct {
    void *fake_stack, *thread_state;
} rk__fiber;

/* Call just before a switch to the stack from `low` to `high`. `from` is null if the present
 * frames, which end at `own_top`, are being dropped. */
void rk__fiber_leave(rk__fiber *from, const void *own_top, const void *low, const void *high);

/* Call first thing after a switch, with what rk__fiber_leave filled in; or with null in new frames.
 */
void rk__fiber_arrive(const rk__fiber *at);

/* Makes part of a stack fit to copy frames out of; or, if `overwrite`, into. */
void rk__frames_expose(void *start, size_t size, bool overwrite);

/* Announces a stack that has been mapped. The result is for rk__fiber_stack_forget. */
unsigned rk__fiber_stack_announce(void *low, void *high);
void rk__fiber_stack_forget(unsigned id, void *low, void *high);

/* Calls `visit` with the words from `low` to `high` of the calling context's stack, some
 * at a time, and with those of any frames that a tool has moved elsewhere. Stops, and returns
 * false, when `visit` does. */
bool rk__frames_read(const uintptr_t *low, const uintptr_t *high,
                     bool (*visit)(const uintptr_t *words, size_t count, void *context),
                     void *context);

#endif
