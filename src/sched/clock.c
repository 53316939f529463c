/* clock.c: the runtime's clock. */
#include "sched/clock.h"

#include "sched/seeded.h"

int64_t rk_now(void) {
    return RK_UNLIKELY(rk__is_seeded) ? rk__seeded_now() : rk__os_now();
}

rk_time rk_deadline(rk_time time) {
    return (rk_time){rk__deadline_of(time), RK_TIME_DEADLINE};
}

int64_t rk_remaining(rk_time time) {
    if (time.ns == RK_NEVER || time.kind == RK_TIME_UNSET)
        return INT64_MAX;
    int64_t left = time.kind == RK_TIME_DEADLINE && time.ns > 0 ? time.ns - rk_now() : time.ns;
    return left > 0 ? left : 0;
}
