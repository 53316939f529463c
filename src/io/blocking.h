/* blocking.h: rk_blocking_begin and rk_blocking_end, for a caller that has things to undo. A kill
 * that comes in between is not heeded at the end, but left for the caller's next yield point. */
#ifndef RK_IO_BLOCKING_H
#define RK_IO_BLOCKING_H

#include "rookery.h"

/* Returns what to pass to rk__blocking_call_end. */
static inline bool rk__blocking_call_begin(rk_proc *self) {
    bool unwound = rk_unwind_on_kill(self, true);
    rk_blocking_begin(self);
    return unwound;
}

static inline void rk__blocking_call_end(rk_proc *self, bool unwound) {
    rk_blocking_end(self);
    rk_unwind_on_kill(self, unwound);
}

#endif
