/* ticks.h: the processor's own clock, which is cheaper to read than the system's. */
#ifndef RK_PLATFORM_TICKS_H
#define RK_PLATFORM_TICKS_H

#include "platform/compiler.h"

/* Whether rk__cpu_ticks runs at one rate, and agrees between cores. */
bool rk__cpu_ticks_are_steady(void);

static RK_ALWAYS_INLINE uint64_t rk__cpu_ticks(void) {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("isb\n\tmrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
    return ticks;
#endif
}

#endif
