/* seeding.c: what happens between the steps of seeded mode: late signals, and random kills. */
#include "runtime/seeding.h"

#include "process/host.h"
#include "process/lifecycle/exit.h"
#include "process/log/log.h"
#include "process/signal/delayed_signals.h"
#include "runtime/runtime.h"
#include "sched/choices.h"
#include "sim/sim.h"
#include "telemetry/control.h"

enum {
    MOST_UNUSED_SHOWN = 10
};

static struct {
    uint64_t kill_one_in;
    rk__site *kills;
    rk_term spared;
} seeding;

void rk__seeding_spare(rk_term pid) {
    seeding.spared = pid;
}

/* Kills the process that `number` comes to, counting round those that may be killed. */
static void kill_one(uint64_t number) {
    uint64_t count = 0, state;
    rk_term victim = RK_NONE;
    while (!rk__is_none(victim = rk__next_pid(victim)))
        count += !rk__same(victim, seeding.spared);
    if (count == 0)
        return;
    for (uint64_t left = number % count + 1; left > 0; left -= !rk__same(victim, seeding.spared))
        victim = rk__next_pid(victim);
    rk__remark_on("", victim);
    rk_proc *proc = rk__lock_pid(victim, &state);
    if (proc && rk__task_of(proc)->has_thread) /* a host's thread is outside the schedule */
        rk__unlock(proc, state);
    else if (proc)
        rk__kill_locked(proc, state, NULL);
}

static bool before_step(bool idle) {
    if (!idle && seeding.kill_one_in) {
        uint64_t *random = &seeding.kills->random;
        bool kills = rk__next_below(random, seeding.kill_one_in) == 0;
        uint64_t number =
            rk__choose(seeding.kills, kills ? 1 + rk__next_below(random, 1 << 26) : 0);
        if (number)
            kill_one(number);
    }
    return rk__sim_before_step(idle) || rk__delayed_signals_step(idle);
}

static void remark_on(uint64_t id) {
    rk__remark_on("", rk__term(id));
}

static rk_runtime *running;

static void fail_run(void) {
    rk_stop(running, 1);
}

bool rk__seeding_start(rk_runtime *runtime, char *error, size_t size) {
    const rk_options *options = &runtime->options;
    if (options->seed == 0)
        return true;
    if (!rk__choices_start(options->seed, error, size))
        return false;
    running = runtime;
    seeding.kill_one_in = options->seed_kills;
    seeding.kills = rk__site_of(RK_CHOICE_kill, "");
    seeding.spared = RK_NONE;
    rk__seeded_hooks hooks = {.before_step = before_step, .remark_on = remark_on};
    rk__sim_start(&hooks, &runtime->decided, fail_run);
    rk__seeded_start(options->seed, hooks);
    rk__delayed_signals_start();
    rk__telemetry_setup.clock = rk__seeded_event_time;
    rk__telemetry_setup.peek = rk__seeded_last_event_time;
    return true;
}

void rk__seeding_warn_of_unused_plan(void) {
    for (int shown = 0; shown < MOST_UNUSED_SHOWN && rk__planned_count() > 0; shown++) {
        rk__planned entry = rk__planned_take_earliest();
        rk__logf(RK_LOG_WARNING, RK_NONE,
                 "ROOKERY_SEED_PLAN has \"%s\", which had no effect: from that time on the run had "
                 "no occasion for it that the program allowed",
                 entry.text);
    }
    if (rk__planned_count() > 0)
        rk__logf(RK_LOG_WARNING, RK_NONE, "ROOKERY_SEED_PLAN has %zu more that had no effect",
                 rk__planned_count());
}

void rk__seeding_stop(void) {
    if (!rk__is_seeded)
        return;
    rk__telemetry_setup.clock = rk__telemetry_setup.peek = NULL;
    rk__delayed_signals_stop();
    rk__sim_stop();
    rk__seeded_stop();
    rk__choices_stop();
}
