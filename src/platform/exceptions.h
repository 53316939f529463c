/* exceptions.h: the C++ exceptions that a thread is handling.
 *
 * The C++ runtime keeps them per thread, so a process that waits inside a `catch`, or in a
 * destructor during unwinding, has to take them with it. The layout is that of `__cxa_eh_globals`
 * in the Itanium C++ ABI, section 2.2.2.
 */
#ifndef RK_PLATFORM_EXCEPTIONS_H
#define RK_PLATFORM_EXCEPTIONS_H

#include "platform/compiler.h"

typedef struct {
    void *caught;
    unsigned uncaught;
} rk__exceptions;

/* The calling thread's; or `none`, if the program has no C++ runtime. */
rk__exceptions *rk__thread_exceptions(rk__exceptions *none);

/* Leaves the calling thread's innermost `catch`, which destroys the exception unless something else
 * refers to it. False if the program has no means to. */
bool rk__end_catch(void);

static inline bool rk__has_exceptions(const rk__exceptions *state) {
    return (uintptr_t)state->caught | state->uncaught;
}

#endif
