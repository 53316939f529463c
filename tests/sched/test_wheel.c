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

static uint64_t last_at[2], crowd_fired;

static void fire_in_a_crowd(rk__timer *timer) {
    uint64_t *last = &last_at[timer->tick % 2];
    check(timer->id > *last);
    *last = timer->id;
    crowd_fired++;
    rk__timer_done(timer);
}

TEST(a_crowded_slot_moves_down_in_steps_while_timers_come_and_go) {
    enum {
        CROWD = 100000
    };
    static rk__timer crowd[2 * CROWD];
    const int64_t start = (int64_t)1 << 40, deadline = start + 5000 * (int64_t)TICK;
    uint64_t added = 0, cancelled = 0, steps = 0;
    rk__wheel_init(&wheel);
    for (uint64_t wanted = CROWD; rk__wheel_due(&wheel) != RK_NEVER || added == 0; steps++) {
        for (; added < wanted; added++) {
            crowd[added] = (rk__timer){.id = added + 1, .fire = fire_in_a_crowd};
            rk__wheel_add(&wheel, &crowd[added], deadline + (int64_t)random_below(2) * TICK);
        }
        rk__wheel_advance(&wheel, steps == 0 ? start : deadline + TICK);
        if (steps == 0)
            check_int(rk__wheel_due(&wheel), start); /* most have yet to move */
        const rk__list *moving = wheel.slots[wheel.moving];
        for (size_t slot = 0; slot < RK_WHEEL_SLOTS; slot++) {
            rk__node *end = steps % 2 ? moving[slot].first : moving[slot].last;
            rk__timer *timer = end ? RK_CONTAINER_OF(end, rk__timer, node) : NULL;
            cancelled += timer && rk__timer_cancel(timer, timer->id);
        }
        for (int i = 0; i < 100; i++) {
            uint64_t chosen = random_below(added);
            cancelled += rk__timer_cancel(&crowd[chosen], chosen + 1);
        }
        wanted += crowd_fired == 0 ? 100 : 0;
    }
    check_int(crowd_fired + cancelled, added);
}
