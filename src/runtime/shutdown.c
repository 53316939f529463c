/* shutdown.c: ending every process.
 *
 * First each process that traps exits, and that no supervisor will stop, gets
 * `{'EXIT', Self, shutdown}`, while the rest go on serving. When those have ended, or can never
 * wake, or the grace period is over, signals for other nodes get as long again to go out. Then all
 * that remain are killed.
 */
#include "inspect/reports.h"
#include "process/lifecycle/exit.h"
#include "process/log/report.h"
#include "process/signal/signal.h"
#include "runtime/runtime.h"
#include "sched/clock.h"
#include "sched/sched.h"
#include "sched/seeded.h"
#include "term/core/atom.h"

enum {
    FIRST_NAP_NS = 50000,
    LONGEST_NAP_NS = 10000000,
    SEEDED_NAP_STEPS = 1000
};

typedef struct {
    int64_t deadline, nap;
} patience;

static patience patience_for(int64_t duration) {
    return (patience){rk__later(rk_now(), duration), FIRST_NAP_NS};
}

/* Waits a little longer each time. False once the time is up. */
static bool nap(patience *wait, _Atomic uint32_t *alarm) {
    int64_t now = rk_now();
    if (now >= wait->deadline)
        return false;
    if (rk__is_seeded)
        return rk__seeded_run(SEEDED_NAP_STEPS);
    rk__os_wait(alarm, 0, now + wait->nap);
    wait->nap = wait->nap < LONGEST_NAP_NS ? wait->nap * 2 : wait->nap;
    return true;
}

static bool stops_itself(rk_term pid) {
    uint64_t state = rk__peek(rk__record_of(pid));
    return rk__state_is_of(state, pid) && (state & (RK_TRAPS | RK_SUPERVISED)) == RK_TRAPS;
}

static void ask_to_stop(rk_runtime *runtime) {
    rk_term pid = RK_NONE;
    rk__sched_hold();
    while (!rk__is_none(pid = rk__next_pid(pid)))
        if (stops_itself(pid))
            rk__signal_deliver(
                &(rk__signal){RK_SIGNAL_EXIT, pid, pid, .payload = RK_ATOM(shutdown)});
    atomic_store(&runtime->quiet, 0);
    rk__sched_release();

    patience wait = patience_for(runtime->options.grace.ns);
    while (!rk__is_none(pid = rk__next_pid(pid)))
        while (stops_itself(pid))
            if ((!rk__is_seeded && atomic_load(&runtime->quiet)) || !nap(&wait, &runtime->quiet))
                return;
}

/* Every process is marked before any is woken, so that none takes another's end for a fault. */
static void mark_all_killed(void) {
    for (rk_term pid = RK_NONE; !rk__is_none(pid = rk__next_pid(pid));) {
        uint64_t state;
        rk_proc *proc = rk__lock_pid(pid, &state);
        if (proc)
            rk__unlock(proc, state | RK_KILLED);
    }
}

/* Returns how many there were. */
static size_t kill_all(void) {
    size_t count = 0;
    for (rk_term pid = RK_NONE; !rk__is_none(pid = rk__next_pid(pid)); count++)
        rk__kill_pid(pid, NULL);
    return count;
}

static void let_signals_out(const rk_runtime *runtime) {
    patience wait = patience_for(runtime->options.grace.ns);
    _Atomic uint32_t never = 0;
    while (!rk__routers_leave() && nap(&wait, &never)) {
    }
}

bool rk__end_processes(rk_runtime *runtime) {
    for (unsigned rounds = 0; atomic_load(&runtime->attaching) > 0;)
        rk__back_off(&rounds);
    ask_to_stop(runtime);
    let_signals_out(runtime);

    /* From here a new process is born killed. One look at the table can miss a child whose parent
     * ends meanwhile, but two in a row cannot. */
    atomic_store(&rk__processes.closing, true);
    mark_all_killed();
    int64_t grace = runtime->options.grace.ns;
    if (grace < RK_SECONDS(1).ns) /* even with none, a killed process needs a moment to end */
        grace = RK_SECONDS(1).ns;
    patience wait = patience_for(grace);
    size_t before = SIZE_MAX;
    _Atomic uint32_t never = 0;
    for (int empty = 0; empty < 2;) {
        size_t left = kill_all();
        empty = left ? 0 : empty + 1;
        if (left < before) /* the time limit is for those that are stuck, not for a great many */
            wait.deadline = patience_for(grace).deadline;
        before = left;
        if (left && !nap(&wait, &never) &&
            rk__report_processes("these processes did not end when killed, and are left running"))
            return false;
    }
    return true;
}
