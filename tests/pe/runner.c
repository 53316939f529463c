/* runner.c: the main function of a program of scenarios. */
#include "pe/scenario.h"

#include <fnmatch.h>
#include <stdio.h>

static const scenario *const *groups;

static void run_one(rk_proc *self, rk_term which) {
    size_t group, index;
    check(rk_match(self, which, "{%, %}", &group, &index));
    groups[group][index].run(self);
}

static void check_that_tables_empty(rk_proc *self) {
    rk_time deadline = rk_deadline(PATIENCE);
    for (rk_pe pe = 0; pe < rk_pe_count(); pe++) {
        for (rk_port_stats ports;
             ports = ports_of(self, pe), ports.inports + ports.outports + ports.exports > 0;) {
            if (rk_remaining(deadline) == 0)
                fail_test("PE %d still has %zu inports, %zu outports and %zu exports", (int)pe,
                          ports.inports, ports.outports, ports.exports);
            rk_sleep(self, RK_MILLIS(2));
        }
    }
}

static bool is_chosen(rk_proc *self, const char *name, rk_term patterns) {
    bool chosen = rk_is_nil(patterns);
    for (rk_term pattern = RK_NONE; !chosen && rk_list_next(&patterns, &pattern);)
        chosen = fnmatch(rk_c_string(self, pattern), name, 0) == 0;
    return chosen;
}

static void app(rk_proc *self, rk_term argv) {
    bool listing = rk_match(self, argv, "[%]", RK_AS_TEXT("--list"));
    size_t count = 0;
    for (size_t group = 0; groups[group]; group++) {
        for (size_t index = 0; groups[group][index].name; index++) {
            if (!listing && !is_chosen(self, groups[group][index].name, argv))
                continue;
            count++;
            puts(groups[group][index].name);
            fflush(stdout);
            if (listing)
                continue;
            check_term(self, exit_reason_of(self, run_one, rk_make(self, "{%, %}", group, index)),
                       "normal");
            check_that_tables_empty(self);
        }
    }
    check(count > 0);
}

int run_scenarios(int argc, char **argv, const scenario *const *all) {
    groups = all;
    return rk_main(argc, argv, app);
}
