/* telemetry.c: turns observations of processes into the fields of events. */
#include "inspect/telemetry.h"

#include "inspect/observe.h"
#include "platform/thread_probe.h"
#include "sched/sched.h"
#include "telemetry/emit.h"
#include "telemetry/format.h"
#include "term/identity/home.h"

/* Neighbours in the table mostly have one function, whose name is slow to look up. */
typedef struct {
    rk_proc_fn *origin;
    uint64_t label;
} last_function;

static uint64_t label_of(rk__observation *seen, last_function *last) {
    if (seen->row.label[0])
        return rk__intern(seen->row.label);
    if (!last->label || last->origin != seen->origin) {
        rk__origin_name(seen->origin, seen->row.label); /* as in a process_spawn */
        *last = (last_function){seen->origin, rk__intern(seen->row.label)};
    }
    return last->label;
}

static enum rk__seen_state state_of(const rk__snapshot_row *row) {
    if (row->activity == RK_IS_WAITING || row->activity == RK_IS_HIBERNATING)
        return RK_SEEN_WAITING;
    if (row->activity == RK_IS_READY)
        return RK_SEEN_RUNNABLE;
    return row->flags & (RK_ROW_OWN_THREAD | RK_ROW_ANNOUNCED) ? RK_SEEN_BLOCKING : RK_SEEN_RUNNING;
}

static rk__seen_process fields_of(const rk__observation *seen) {
    const rk__snapshot_row *row = &seen->row;
    rk__seen_process fields = {.pid = row->pid,
                               .state = state_of(row),
                               .cause = row->cause,
                               .awaited = row->awaited.bits,
                               .age = row->age > 0 ? (uint64_t)row->age : 0,
                               .queue = row->queued,
                               .heap = row->heap_size,
                               .reductions = row->reductions};
    if (fields.awaited && row->awaited.pe != rk__own_pe) {
        fields.awaited = rk__pid_field(fields.awaited, (uint64_t)row->awaited.pe);
        fields.far_pe = row->awaited.pe >= RK_LOG_NEAR_PES ? (uint64_t)row->awaited.pe : 0;
    }
    int64_t cpu = row->flags & RK_ROW_OWN_THREAD ? rk__os_thread_cpu_time(seen->thread.thread) : 0;
    fields.cpu = cpu > 0 ? (uint64_t)cpu : 0;
    return fields;
}

/* As rk__next_pid, without the table's lock, and so through every record that there has been. */
static rk_term next_pid_in_crash(rk_term pid) {
    size_t index = rk__is_none(pid) ? 0 : rk__slot_index(rk__payload(pid)) + 1;
    for (rk_proc *proc;
         index < RK_SLOTS_MAX && (proc = rk__slot_at(&rk__processes.table, index, sizeof *proc));
         index++) {
        uint64_t state = rk__peek(proc);
        if (state)
            return rk__pid_in(state);
    }
    return RK_NONE;
}

size_t rk__observe_for_telemetry(uint64_t *cursor, bool in_crash, rk__seen_process *seen,
                                 size_t most) {
    rk__observation one;
    last_function last = {0};
    size_t count = 0;
    rk_term pid = rk__term(*cursor);
    while (count < most && !rk__is_none(pid = (in_crash ? next_pid_in_crash : rk__next_pid)(pid))) {
        if ((in_crash ? rk__try_observe_process : rk__observe_process)(pid, &one)) {
            seen[count] = fields_of(&one);
            seen[count++].label = in_crash ? 0 : label_of(&one, &last);
        } else if (in_crash) { /* it is locked, and is not to be taken for one that has ended */
            seen[count++] = (rk__seen_process){.pid = pid.bits, .state = RK_SEEN_UNKNOWN};
        }
    }
    *cursor = pid.bits;
    return count;
}

size_t rk__sample_for_telemetry(rk__running_process *samples, size_t most) {
    rk__running_task_info running[RK_MOST_SCHEDULERS];
    last_function last = {0};
    size_t count = 0, found = rk__running_tasks(running, rk__min(most, RK_COUNT_OF(running)));
    for (size_t i = 0; i < found; i++) {
        if (running[i].id == 0) /* a new worker, on the way to its first task */
            continue;
        rk__observation one;
        bool is_alive = rk__observe_process(rk__term(running[i].id), &one);
        samples[count++] = (rk__running_process){
            running[i].id, is_alive ? label_of(&one, &last) : 0, running[i].scheduler};
    }
    return count;
}
