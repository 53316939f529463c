/* blocking.c: blocking regions. Each is a no-yield region of which the scheduler is told. A process
 * cannot leave its thread inside one, so the thread's record counts how deeply they nest. */
#include "process/wait.h"
#include "sched/failure.h"

void rk_blocking_begin(rk_proc *self) {
    rk__task *task = rk__task_of(self);
    if (self->no_yield == 0 && !self->exiting) {
        rk__yield_point(self, RK_COST_RECEIVE);
        while (RK_UNLIKELY(rk__task_queues_to_block(task)))
            rk_yield(self); /* it is held back until there is a thread for it */
    }
    if (RK_UNLIKELY(self->no_yield == UINT16_MAX))
        rk__fail("system_limit", "rk_blocking_begin: regions nest at most %d deep", UINT16_MAX);
    self->no_yield++;
    uint32_t depth = rk__task_blocking_depth(task);
    rk__task_set_blocking_depth(task, depth + 1);
    if (depth == 0)
        rk__task_begin_blocking(task);
}

void rk_blocking_end(rk_proc *self) {
    rk__task *task = rk__task_of(self);
    uint32_t depth = rk__task_blocking_depth(task);
    if (RK_UNLIKELY(depth == 0)) {
        if (self->exiting) /* ending left every region */
            return;
        rk__fail("badarg", "rk_blocking_end: not in a blocking region");
    }
    rk__task_set_blocking_depth(task, depth - 1);
    if (depth == 1)
        rk__task_end_blocking(task);
    if (--self->no_yield == 0 && RK_UNLIKELY(rk__must_give_way(self, 0))) {
        int error = rk_errno(); /* the blocking call's, which the caller has yet to read */
        rk__give_way(self);
        rk_set_errno(error);
    }
}
