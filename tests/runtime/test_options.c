/* Options, from a struct and from the environment. */
#include "support/harness.h"
#include "support/probes.h"

#include "platform/cores.h"
#include "runtime/options.h"
#include "runtime/variables.h"

#include <stdlib.h>
#include <string.h>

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
    check_int(settled(&(rk_options){.stress = true}).stacks, 0);
    check_int(settled(NULL).stacks, 65536);
    setenv("ROOKERY_SCHEDULERS", "3", 1);
    setenv("ROOKERY_STACKS", "", 1);
    check_int(settled(&(rk_options){.schedulers = 5}).schedulers, 3);
    check_int(settled(&(rk_options){.stacks = 7}).stacks, 7);
    setenv("ROOKERY_STACKS", "unlimited", 1);
    check(settled(NULL).stacks == SIZE_MAX);
    setenv("ROOKERY_STACKS", "9", 1);
    check_int(settled(&(rk_options){.stress = true}).stacks, 9);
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

static void does_nothing(rk_proc *self, rk_term arg) {
    (void)self, (void)arg;
}

/* What a program logs, with the variable set. */
static const char *said_of(const char *variable, const char *value, const rk_options *options) {
    check(clearenv() == 0 && setenv(variable, value, 1) == 0);
    clear_log();
    check_int(rk_main_with(0, NULL, does_nothing, options), 0);
    return captured_log();
}

TEST(a_variable_that_would_do_nothing_is_warned_of) {
    check_contains(said_of("ROOKERY_SCHEDULER", "1", NULL),
                   "ROOKERY_SCHEDULER is no option, and is ignored; did you mean "
                   "ROOKERY_SCHEDULERS?");
    check_contains(said_of("ROOKERY_TELEMTERY", "all", NULL), "did you mean ROOKERY_TELEMETRY?");
    check_contains(said_of("ROOKERY_FEATHERS", "1", NULL),
                   "FEATHERS is no option, and is ignored\n");
    check_contains(said_of("ROOKERY_SEED_KILLS", "9", NULL), "does nothing without ROOKERY_SEED");
    check_contains(said_of("ROOKERY_TELEMETRY_FILE", "/dev/null", NULL),
                   "try ROOKERY_TELEMETRY=all");

    const rk_options recording = {.telemetry.mask = RK_TELEMETRY_GC};
    check_string(said_of("ROOKERY_TELEMETRY_FILE", "/dev/null", &recording), "");
    check_string(said_of("ROOKERY_SCHEDULERS", "1", NULL), "");
    check_string(said_of("ROOKERY_COOKIE", "c", NULL), "");
    check_string(said_of("ROOKERY_FEATHERS", "", NULL), "");
    check_string(said_of("ROOKERY_FEATHERS", "1", &(rk_options){.ignore_environment = true}), "");
}

TEST(no_variable_in_the_manual_is_warned_of) {
    char path[512], word[256];
    snprintf(path, sizeof path, "%s/docs/options.md", source_dir());
    FILE *page = fopen(path, "r");
    check(page && clearenv() == 0);
    int count = 0;
    while (fscanf(page, "%255s", word) == 1) {
        char *name = strstr(word, "ROOKERY_");
        size_t length = name ? strspn(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") : 0;
        if (length > strlen("ROOKERY_")) {
            name[length] = '\0';
            count += setenv(name, "1", 1) == 0;
        }
    }
    fclose(page);
    check_range(count, 30, 1000);
    rk__warn_of_idle_variables(&(rk_options){.seed = 1});
    check_string(captured_log(), "");
}
