/* When schedulers consolidate, and when they spread again. The first tests play the watchdog over
 * schedulers that have no threads, with a clock of their own. */
#include "sched/consolidation.h"
#include "support/harness.h"

enum {
    MOST = 12,
    MS = 1000000,
    CHATTY = 20000 /* reductions a millisecond */
};

static rk__scheduler schedulers[MOST];
static int64_t now;

static void set_up(unsigned count) {
    rk__sched.schedulers = schedulers;
    rk__sched.options.schedulers = count;
    rk__consolidation_start();
    now = rk__os_now() + MS;
    rk__consolidation_review(now); /* from here on, no sample includes real time */
}

static bool is_consolidated(void) {
    return rk__home_of(&schedulers[0]) != NULL;
}

typedef struct {
    unsigned busy;          /* how many schedulers have work */
    uint64_t each, alone;   /* the reductions of each of those; and of one that does it all */
    uint64_t yields_a_core; /* for a program that also computes */
} program;

/* Runs `ticks` milliseconds, and returns how many of them were consolidated. */
static int run(program p, int ticks) {
    int consolidated = 0;
    for (; ticks > 0; ticks--) {
        consolidated += is_consolidated();
        for (rk__scheduler *s = schedulers; s < schedulers + p.busy; s++) {
            if (!rk__home_of(s) || rk__is_home(s)) {
                s->progress.reductions += rk__is_home(s) ? p.alone : p.each;
                s->progress.yields += p.yields_a_core;
            }
        }
        rk__consolidation_review(now += MS);
    }
    return consolidated;
}

TEST(tasks_that_are_faster_on_one_core_mostly_run_there) {
    set_up(4);
    check_range(run((program){3, CHATTY, 5 * CHATTY}, 2000), 1970, 1999);
    check(!rk__home_of(&schedulers[3]));
}

TEST(tasks_that_gain_from_more_cores_are_seldom_tried_on_one) {
    set_up(2);
    check_range(run((program){2, CHATTY, CHATTY}, 10000), 5, 15);
}

TEST(work_in_plain_c_is_not_traded_for_messages) {
    set_up(2);
    check_range(run((program){2, CHATTY, 3 * CHATTY, .yields_a_core = 10}, 10000), 5, 15);
}

TEST(coarse_tasks_and_many_busy_cores_are_never_tried) {
    set_up(MOST);
    check_int(run((program){2, CHATTY / 10, CHATTY}, 1000), 0);
    check_int(run((program){MOST, CHATTY, 100 * CHATTY}, 1000), 0);
}

TEST(a_home_that_slows_down_shares_its_tasks_at_the_next_tick) {
    set_up(2);
    run((program){2, CHATTY, 5 * CHATTY}, 100);
    check(is_consolidated());
    check_int(run((program){2, 0, 0}, 100), 1);
}

static void relay(rk_proc *self, rk_term arg) {
    rk_term everyone, parent;
    uint64_t random = (uint64_t)rk_int_value(arg);
    rk_assert_match(self, rk_receive(self, RK_FOREVER), "{%, %}", &parent, &everyone);
    for (long hops; rk_expect(self, RK_FOREVER, "%", &hops);)
        rk_send(self, hops == 0 ? parent : rk_element(everyone, random_next(&random) % 50),
                rk_int(self, hops - 1));
}

/* The test moves the home about by itself, so that this does not rest on the machine's speed. */
PROCESS_TEST_WITH(no_task_is_lost_while_the_home_comes_and_goes, .schedulers = 3) {
    rk_term relays[50];
    for (int i = 0; i < 50; i++)
        relays[i] = rk_spawn(self, relay, rk_int(self, i + 1));
    rk_term everyone = rk_make(self, "{%, %}", rk_self(self), rk_tuple(self, 50, relays));
    for (int i = 0; i < 50; i++)
        rk_send(self, relays[i], everyone);
    for (int i = 0; i < 50; i++)
        rk_send(self, relays[i], rk_int(self, scaled(20000)));
    for (int finished = 0; finished < 50;) {
        rk__scheduler *all = rk__sched.schedulers;
        rk__scheduler *home = random_below(4) > 0 ? &all[random_below(3)] : NULL;
        for (int i = 0; i < 3; i++)
            all[i].home = home;
        finished += rk_expect(self, RK_MILLIS(1), "-1");
        for (int i = 0; i < 3; i++)
            all[i].home = NULL;
        rk__announce_work();
    }
}
