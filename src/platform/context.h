/* context.h: switching stacks.
 *
 * A context is a stack pointer. Stored above it are the callee-saved registers, `errno`, and the
 * floating-point mode: the rounding direction, the enabled traps and the handling of subnormals.
 * The floating-point status flags are the thread's, and are not switched.
 */
#ifndef RK_PLATFORM_CONTEXT_H
#define RK_PLATFORM_CONTEXT_H

#include "platform/compiler.h"

/* Each of the two switches stores the caller's context in `*save`, and returns when that context is
 * switched to. `thread_errno` is the address of the calling thread's `errno`. */

/* Resumes `context` by way of `then(argument)`, whose result is what the resumed switch returns. So
 * a caller can end in this call, and leave no frame of its own behind. */
rk_status rk__context_switch(void **save, void *context, rk_status (*then)(void *), void *argument,
                             int *thread_errno);

/* Calls `entry(argument)`, which must not return, on the stack that ends at `top`, a multiple of
 * 16. It starts with `errno` zero and the initial floating-point mode. Backtraces end there. */
rk_status rk__context_start(void **save, void *top, void (*entry)(void *), void *argument,
                            int *thread_errno);

/* An address at which the unwind rules describe a saved context, whose own address is then the
 * stack pointer. */
extern __attribute__((visibility("hidden"))) const char rk__context_saved[];

/* Makes the calling thread's floating-point mode the initial one. No context may be running. */
void rk__initial_mode_record(void);

/* Gives the calling thread the initial floating-point mode. A new thread has its creator's. */
void rk__initial_mode_load(void);

#endif
