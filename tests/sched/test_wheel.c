/* The timing wheel, on a clock of the test's own. */
#include "support/harness.h"

#include "sched/wheel.h"

enum {
    TIMERS = 2000,
    TICK = 65536
};

typedef struct {
    rk__timer timer;
    int64_t deadline; /* zero while it is not set */
} probe;

static rk__wheel wheel;
static probe probes[TIMERS];
static int64_t now;
static uint64_t last_fired;

static void fire(rk__timer *timer) {
    probe *fired = &probes[timer->id];
    check_range(fired->deadline, 1, now);
    fired->deadline = 0;
    rk__timer_done(timer);
}

static void advance(void) {
    while (rk__wheel_due(&wheel) <= now)
        rk__wheel_advance(&wheel, now);
}

TEST(timers_fire_once_never_early_and_within_a_tick) {
    rk__wheel_init(&wheel);
    now = (int64_t)random_below((uint64_t)1 << 50) + 1;
    for (int step = 0; step < 30000; step++) {
        uint64_t id = random_below(TIMERS);
        probe *chosen = &probes[id];
        check(!rk__timer_cancel(&chosen->timer, id + 1));
        check(rk__timer_cancel(&chosen->timer, id) == (chosen->deadline != 0));
        *chosen = (probe){{.id = id, .fire = fire},
                          now + (int64_t)random_below((uint64_t)1 << random_below(58))};
        rk__wheel_add(&wheel, &chosen->timer, chosen->deadline);
        if (step % 20 != 0)
            continue;
        now += (int64_t)random_below((uint64_t)1 << random_below(50));
        advance();
        for (size_t i = 0; i < TIMERS; i++)
            check(!probes[i].deadline || (probes[i].deadline > now - TICK &&
                                          rk__wheel_due(&wheel) < probes[i].deadline + TICK));
    }
}

static void fire_in_order(rk__timer *timer) {
    check_int(timer->id, ++last_fired);
    rk__timer_done(timer);
}

TEST(timers_for_one_moment_fire_in_the_order_set) {
    const int64_t deadline = (int64_t)1 << 40;
    rk__wheel_init(&wheel);
    for (uint64_t i = 1; i < TIMERS; i++) {
        probes[i].timer = (rk__timer){.id = i, .fire = fire_in_order};
        rk__wheel_add(&wheel, &probes[i].timer, deadline);
        now += (deadline - TICK - now) / 100;
        advance();
    }
    now = deadline;
    advance();
    check_int(last_fired, TIMERS - 1);
    check_int(rk__wheel_due(&wheel), RK_NEVER);
}
