/* Options, from a struct and from the environment. */
#include "support/harness.h"
#include "support/probes.h"

#include "platform/cores.h"
#include "runtime/options.h"

#include <stdlib.h>

static char error[512];

static rk_options settled(const rk_options *given) {
    rk_options options;
    check(rk__options_settle(given, &options, error, sizeof error));
    return options;
}

static void check_one_scheduler_a_core(rk_proc *self) {
    check_int(runtime_stats(self).schedulers, rk__available_cores());
}

TEST(a_zero_takes_the_default_and_a_variable_overrides_a_field) {
    check(clearenv() == 0);
    run_as_process(check_one_scheduler_a_core, NULL);
    check_int(settled(NULL).grace.ns, 5000000000);
    check_int(settled(&(rk_options){.grace = RK_NO_WAIT}).grace.ns, 0);
    check_int(settled(&(rk_options){.stress = true}).stacks, 2);
    setenv("ROOKERY_SCHEDULERS", "3", 1);
    setenv("ROOKERY_STACKS", "", 1);
    check_int(settled(&(rk_options){.schedulers = 5}).schedulers, 3);
    check_int(settled(&(rk_options){.stacks = 7}).stacks, 7);
    check_int(settled(&(rk_options){.schedulers = 5, .ignore_environment = true}).schedulers, 5);
}

TEST(values_take_units_and_any_case) {
    setenv("ROOKERY_MAX_HEAP", "2G", 1);
    setenv("ROOKERY_STACK_SIZE", "256kib", 1);
    setenv("ROOKERY_LONG_STRETCH", "250ms", 1);
    setenv("ROOKERY_GRACE", "infinity", 1);
    setenv("ROOKERY_LANES", "On", 1);
    setenv("ROOKERY_QUEUE_MODE", "off_heap", 1);
    setenv("ROOKERY_STRESS", "no", 1);
    rk_options options = settled(&(rk_options){.stress = true});
    check_int(options.heap.max_size, (int64_t)2 << 30);
    check_int(options.stack_size, 256 << 10);
    check_int(options.long_stretch.ns, 250000000);
    check_int(options.grace.ns, INT64_MAX);
    check(options.lanes == RK_LANES_ON && options.queue_mode == RK_QUEUE_OFF_HEAP &&
          !options.stress);
}

static void never_runs(rk_proc *self, rk_term arg) {
    (void)self, (void)arg;
    fail_test("the program ran");
}

static void check_refused(const char *variable, const char *value, const char *accepted) {
    setenv(variable, value, 1);
    clear_log();
    check_int(rk_main(0, NULL, never_runs), 2);
    check_contains(captured_log(), variable);
    check_contains(captured_log(), value);
    check_contains(captured_log(), accepted);
    unsetenv(variable);
}

TEST(a_bad_value_names_the_variable_and_what_it_accepts) {
    const char *counts[] = {"0", "-1", "1025", "two", "2x", "2.5", "1k", "99999999999999999999"};
    for (size_t i = 0; i < sizeof counts / sizeof *counts; i++)
        check_refused("ROOKERY_SCHEDULERS", counts[i], "a whole number from 1 to 1024");
    check_refused("ROOKERY_MAX_HEAP", "99999999999999G", "may end in K, M or G");
    check_refused("ROOKERY_GRACE", "5", "such as 250ms or 5s");
    check_refused("ROOKERY_LANES", "sometimes", "one of adaptive, off, on");
    check_refused("ROOKERY_STRESS", "maybe", "one of 1, 0");

    rk_runtime *runtime;
    check_status(rk_start(&(rk_options){.stack_size = 100}, &runtime), RK_INVALID);
    check_contains(captured_log(), "rk_options.stack_size is 100, but must be a number of bytes");
}
