/* seeding.c: what happens between the steps of seeded mode: late signals, and random kills. */
#include "runtime/seeding.h"

#include "process/lifecycle/exit.h"
#include "process/signal/delayed_signals.h"
#include "telemetry/control.h"

static struct {
    uint64_t kill_one_in;
    rk_term spared;
} seeding;

void rk__seeding_spare(rk_term pid) {
    seeding.spared = pid;
}

static void kill_one(void) {
    rk_term victim = RK_NONE;
    uint64_t seen = 0, state;
    for (rk_term pid = RK_NONE; !rk__is_none(pid = rk__next_pid(pid));)
        if (!rk__same(pid, seeding.spared) && rk__draw(++seen) == 0)
            victim = pid;
    rk_proc *proc = seen ? rk__lock_pid(victim, &state) : NULL;
    if (proc && rk__task_of(proc)->has_thread) /* a host's thread is outside the schedule */
        rk__unlock(proc, state);
    else if (proc)
        rk__kill_locked(proc, state, NULL);
}

static bool before_step(bool idle) {
    if (!idle && seeding.kill_one_in && rk__draw(seeding.kill_one_in) == 0)
        kill_one();
    return rk__delayed_signals_step(idle);
}

void rk__seeding_start(const rk_options *options) {
    if (options->seed == 0)
        return;
    seeding.kill_one_in = options->seed_kills;
    seeding.spared = RK_NONE;
    rk__seeded_start(options->seed, (rk__seeded_hooks){before_step});
    rk__delayed_signals_start();
    rk__telemetry_setup.clock = rk__seeded_event_time;
    rk__telemetry_setup.peek = rk__seeded_last_event_time;
}

void rk__seeding_stop(void) {
    if (!rk__is_seeded)
        return;
    rk__telemetry_setup.clock = rk__telemetry_setup.peek = NULL;
    rk__delayed_signals_stop();
    rk__seeded_stop();
}
