/* processes.c: running a test's body as a process. */
#include "support/harness.h"

#include <stdlib.h>

/* Written before the runtime starts, or read after it has been joined. */
static void (*running_body)(rk_proc *self);
static bool stressed, finished;
static const char *simulated;

static void end_at_once(rk_proc *self, rk_term arg) {}

static void app(rk_proc *self, rk_term argv) {
    if (simulated) { /* with a host, this process is on the simulated network too */
        rk_sim_start(self, "bystander", end_at_once, RK_NIL, NULL);
        rk_sim_set_rate(self, NULL, RK_SIM_FAULT_SHORT, strtod(simulated, NULL));
        rk_sleep(self, RK_SECONDS(1)); /* so that a count of processes leaves its program out */
    }
    running_body(self);
    finished = true;
}

void run_as_process(void (*body)(rk_proc *self), const rk_options *options) {
    running_body = body;
    stressed = options && options->stress;
    finished = false;
    rk_options chosen = options ? *options : (rk_options){0};
    if ((simulated = chosen.seed ? NULL : getenv("TEST_SIMULATE")))
        chosen.seed = test_seed() + 1;
    char name[] = "test";
    int status = rk_main_with(1, (char *[]){name, NULL}, app, &chosen);
    if (!finished)
        fail_test("the test's process ended before its last line; rk_main returned %d", status);
    check_int(status, 0);
}

bool under_stress(void) {
    return stressed;
}

rk_term exit_reason_of(rk_proc *self, rk_proc_fn *fn, rk_term arg) {
    rk_term monitor, reason;
    rk_spawn_monitor(self, fn, arg, &monitor);
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, %}", monitor, &reason));
    return reason;
}
