/* float_mode.h: the runtime's own floating-point work, in a process that may have changed the mode.
 *
 * A user's code may enable traps, round another way or flush tiny numbers to zero. None of that may
 * stop the runtime's arithmetic, or change its results.
 */
#ifndef RK_PLATFORM_FLOAT_MODE_H
#define RK_PLATFORM_FLOAT_MODE_H

#include "platform/compiler.h"

#include <fenv.h>

typedef struct {
    bool was_changed;
    fenv_t callers;
} rk__float_mode;

/* Reads the control registers directly, since fegetenv costs as much as several messages. */
static inline bool rk__float_mode_is_default(void) {
#if defined(__x86_64__)
    const uint32_t sticky_flags = 0x3F, default_sse = 0x1F80, default_x87 = 0x37F;
    uint32_t sse;
    uint16_t x87;
    __asm__ volatile("stmxcsr %0\n\tfnstcw %1" : "=m"(sse), "=m"(x87));
    return (sse & ~sticky_flags) == default_sse && x87 == default_x87;
#else
    uint64_t control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control == 0;
#endif
}

/* Between these two the mode is the default one. The process must not yield or end meanwhile. */
static inline void rk__float_mode_enter(rk__float_mode *mode) {
    mode->was_changed = !rk__float_mode_is_default();
    if (RK_UNLIKELY(mode->was_changed)) {
        (void)fegetenv(&mode->callers);
        (void)fesetenv(FE_DFL_ENV);
    }
}

static inline void rk__float_mode_leave(const rk__float_mode *mode) {
    if (RK_UNLIKELY(mode->was_changed))
        (void)fesetenv(&mode->callers);
}

/* The default mode, from here to the end of the enclosing block. */
#define RK_DEFAULT_FLOAT_MODE()                                                                    \
    __attribute__((cleanup(rk__float_mode_leave))) rk__float_mode rk__callers_mode;                \
    rk__float_mode_enter(&rk__callers_mode)

/* Returns `value`. Compilers move arithmetic across a change of mode, but not across this: so pass
 * an argument through it after entering the mode, and a result before leaving. */
static inline double rk__float_fence(double value) {
    __asm__ volatile("" : "+r"(value) : : "memory");
    return value;
}

#endif
