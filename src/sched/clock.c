/* clock.c: the runtime's clock. */
#include "sched/clock.h"

#include "sched/seeded.h"

enum {
    STAMP_SHIFT = 24
};

rk__kept_stamp rk__present_stamp;

int64_t rk_now(void) {
    return RK_UNLIKELY(rk__is_seeded) ? rk__seeded_local_now() : rk__os_now();
}

uint32_t rk__stamp_now(void) {
    uint32_t stamp = (uint32_t)(rk_now() >> STAMP_SHIFT) & ~1U;
    return stamp ? stamp : 2;
}

int64_t rk__stamp_age(uint32_t stamp) {
    return stamp == 0 || stamp % 2 != 0 ? 0 : (int64_t)(rk__stamp_now() - stamp) << STAMP_SHIFT;
}

void rk__stamp_keep(bool keep) {
    uint32_t stamp = keep ? rk__stamp_now() : 0;
    if (stamp != rk__stamp_if_kept())
        atomic_store_explicit(&rk__present_stamp.value, stamp, memory_order_relaxed);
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
