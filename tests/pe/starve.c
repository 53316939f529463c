/* starve.c: fails each allocation of some work in turn. */
#include "memory/pages.h"
#include "memory/pool.h"
#include "pe/scenario.h"
#include "support/probes.h"

static void (*body)(rk_proc *self);
static _Atomic bool finished;

static void run_body(rk_proc *self, rk_term unused) {
    body(self);
    finished = true;
}

/* A process leaves the count before it frees its heap, and its scheduler may be handed on between.
 */
static bool is_alone(rk_proc *self) {
    rk_port_stats ports;
    rk_port_info(&ports);
    return runtime_stats(self).processes == 1 && ports.inports + ports.outports == 0;
}

static void starve_in_turn(rk_proc *self) {
    long nth = 1;
    for (bool failed = true; failed; nth++) {
        finished = false;
        rk_spawn(self, run_body, RK_NONE);
        rk__pool_fail_nth(nth);
        /* To yield takes no memory, so it is never this process that starves. */
        for (rk_time deadline = rk_deadline(PATIENCE); !is_alone(self);) {
            if (rk_remaining(deadline) == 0)
                fail_test("a process or a port is left when allocation %ld fails", nth);
            rk_yield(self);
        }
        failed = rk__pool_fail_nth(0) == 0;
    }
    check(finished);
    check_range(nth, 50, 2000);
}

void check_any_allocation_may_fail(void (*work)(rk_proc *self)) {
    body = work;
    size_t before = rk__pages_in_use();
    run_as_process(starve_in_turn, &(rk_options){.schedulers = 1, .log_level = RK_LOG_OFF});
    check_int(rk__pages_in_use(), before);
}

void insist(rk_proc *self, rk_status status) {
    check(status != RK_TIMEOUT);
    if (status != RK_OK)
        rk_exit(self, rk_reason(self));
}
