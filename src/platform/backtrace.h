/* backtrace.h: the calls that led here. All these functions may be used in a signal handler. */
#ifndef RK_PLATFORM_BACKTRACE_H
#define RK_PLATFORM_BACKTRACE_H

#include <stddef.h>

/* Stores up to `max` addresses, the caller's first, and returns how many. Each lies inside its call
 * instruction, or is the instruction that a signal interrupted. The code at the base of a stack
 * must mark its return address as undefined, or have no unwind information. */
size_t rk__backtrace(void **frames, size_t max);

/* For a signal's handler: the same, but from the instruction that the signal interrupted. */
size_t rk__backtrace_of_signal(void **frames, size_t max);

/* Of each run of the runtime's frames, keeps only the public call by which it was entered, if that
 * still has a frame. Returns how many frames are left. */
size_t rk__backtrace_hide_runtime(void **frames, size_t count);

/* Writes one indented line for each frame, as far as they fit, and a NUL unless `size` is zero.
 * Returns the length written. */
size_t rk__backtrace_text(void *const *frames, size_t count, char *buffer, size_t size);

#endif
