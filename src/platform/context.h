/* context.h: switching stacks. A context is a stack pointer, with the callee-saved registers
 * stored above it. The floating-point environment is the thread's, and is not switched. */
#ifndef RK_PLATFORM_CONTEXT_H
#define RK_PLATFORM_CONTEXT_H

#include "platform/compiler.h"

/* Each of these stores the caller's context in `*save`, and returns when that is switched to. */

/* Resumes `context` by way of `then(argument)`, whose result is what its own switch returns. So a
 * caller can end in this call, and leave no frame of its own behind. */
rk_status rk__context_switch(void **save, void *context, rk_status (*then)(void *), void *argument);

/* Calls `entry(argument)`, which must not return, on the stack that ends at `top`, a multiple of
 * 16. Backtraces end there. */
rk_status rk__context_start(void **save, void *top, void (*entry)(void *), void *argument);

#endif
