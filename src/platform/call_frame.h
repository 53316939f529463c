/* call_frame.h: noting the frame of a function's caller, to learn later whether it has returned.
 *
 * A frame is known by its place on the stack and by the address that it will return to. The
 * unwinder finds those once for each call site, so no frame pointers are needed.
 */
#ifndef RK_PLATFORM_CALL_FRAME_H
#define RK_PLATFORM_CALL_FRAME_H

#include "platform/compiler.h"

/* The caller's registers at a call. */
typedef struct {
    uintptr_t site; /* the address that the call returns to */
    const uintptr_t *stack_pointer, *frame_pointer;
} rk__caller;

/* The call of the enclosing function, which must be RK_NOINLINE. */
#define RK_THIS_CALL()                                                                             \
    ((rk__caller){(uintptr_t)__builtin_return_address(0), __builtin_dwarf_cfa(),                   \
                  *(const uintptr_t *const *)__builtin_frame_address(0)})

typedef struct {
    const uintptr_t *top;     /* just above the frame; a deeper frame has a lower one */
    uintptr_t return_address; /* zero if the function has no unwind information */
} rk__call_frame;

/* The frame that made `call`, which must be in progress on this stack. */
rk__call_frame rk__call_frame_of(const rk__caller *call);

/* Whether `frame`, or a function that it has tail-called, may be among the caller's frames from
 * `low` to `high`. As with any stale word on a stack, a frame that has returned may seem to be
 * there. */
bool rk__call_frame_is_live(rk__call_frame frame, const uintptr_t *low, const uintptr_t *high);

#endif
