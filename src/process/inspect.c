/* inspect.c: figures about processes and the runtime. */
#include "rookery/inspect.h"

#include "platform/fiber.h"
#include "process/label.h"
#include "process/mailbox/inbox.h"
#include "process/mailbox/lanes.h"
#include "rookery/term.h"
#include "sched/sched.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/status.h"

rk_term rk_processes(rk_proc *self) {
    rk_term list = RK_NIL;
    for (rk_term pid = RK_NONE; !rk__is_none(pid = rk__next_pid(pid));)
        list = rk_cons(self, pid, list);
    return rk_reverse(self, list);
}

bool rk_is_alive(rk_proc *self, rk_term pid) {
    (void)self;
    RK_CHECK_ARGUMENT(rk__is_local_pid(pid), "a local pid", pid);
    uint64_t state = rk__observe(rk__record_of(pid));
    return rk__state_is_of(state, pid) && !(state & (RK_KILLED | RK_CLOSING));
}

static rk_process_state state_of(const rk_proc *proc, uint64_t state) {
    if (state & (RK_KILLED | RK_CLOSING))
        return RK_PROCESS_EXITING;
    if (!(state & RK_WAITING))
        return RK_PROCESS_RUNNING;
    return proc->parked ? RK_PROCESS_HIBERNATING : RK_PROCESS_WAITING;
}

/* A process writes the byte that holds its priority with no lock. */
RK_UNWATCHED rk_priority rk__priority_of(rk_proc *proc) {
    return proc->mutator.task.priority;
}

rk_status rk_process_info(rk_proc *self, rk_term pid, rk_process_stats *stats) {
    RK_CHECK_ARGUMENT(rk__is_local_pid(pid), "a local pid", pid);
    rk__check_pointer(__func__, stats, "a place for the figures");
    _Static_assert(sizeof stats->label == RK_LABEL_SIZE, "a label fits");
    *stats = (rk_process_stats){0};
    uint64_t state;
    rk_proc *proc = rk__describe(pid, false, stats->label) ? rk__lock_pid(pid, &state) : NULL;
    if (!proc)
        return rk__refuse(self, RK_NOPROC);
    rk__mutator *mutator = &proc->mutator;
    const rk__extras *extras = rk__extras_if_any(proc);
    bool has_frames = state & RK_WAITING && !proc->parked;
    stats->name = extras ? extras->name : RK_NONE;
    stats->state = state_of(proc, state);
    stats->priority = rk__priority_of(proc);
    stats->traps_exits = state & RK_TRAPS;
    stats->has_lanes = state & RK_HAS_LANES;
    stats->queue_length = rk__inbox_length(proc) + (proc == self && mutator->unread);
    stats->heap_size = rk__heap_size(mutator);
    stats->memory = rk__memory_of(proc) + (has_frames ? rk__task_frame_bytes(&mutator->task) : 0);
    stats->reductions = proc == self
                            ? rk__task_reductions(&mutator->task)
                            : atomic_load_explicit(&mutator->task.reductions, memory_order_relaxed);
    stats->minor_collections = atomic_load_explicit(&mutator->minors, memory_order_relaxed);
    stats->major_collections = atomic_load_explicit(&mutator->majors, memory_order_relaxed);
    rk__unlock(proc, state);
    return RK_OK;
}

void rk_runtime_info(rk_proc *self, rk_runtime_stats *stats) {
    (void)self;
    rk__check_pointer(__func__, stats, "a place for the figures");
    rk__sched_totals totals = rk__sched_count();
    *stats = (rk_runtime_stats){.runnable = totals.runnable,
                                .schedulers = totals.schedulers,
                                .threads = totals.threads,
                                .stacks = totals.stacks,
                                .max_stacks = totals.max_stacks,
                                .atoms = rk__atom_count(),
                                .steals = totals.steals,
                                .hand_offs = totals.hand_offs,
                                .evictions = totals.evictions,
                                .contended_sends = rk__contended_sends(false),
                                .lane_switches = rk__lane_switches()};
    for (rk_term pid = RK_NONE; !rk__is_none(pid = rk__next_pid(pid));) {
        uint64_t state;
        rk_proc *proc = rk__lock_pid(pid, &state);
        if (proc) {
            stats->processes++;
            stats->queued += rk__inbox_length(proc);
            rk__unlock(proc, state);
        }
    }
    stats->memory = rk__pages_in_use() + stats->processes * sizeof(rk_proc);
}
