/* snapshot.c: takes in what a snapshot says, which corrects whatever was missed before it.
 *
 * A snapshot is taken a process at a time, while events go on. So a process that it lacks has
 * ended, unless an event has been about that process since the snapshot began.
 */
#include "analysis/state.h"

enum {
    /* A slice that is shorter may be one that the system has interrupted. */
    LEAST_STRETCH = 1000000000,
    /* Waits that are shorter, read at different moments, may only seem to form a cycle. */
    LEAST_WAIT = 100000000,
    LOGGED_CYCLE = 1000000000 /* the least that one has lasted when the runtime logs it */
};

void begin_snapshot(run_analysis *analysis, const log_event *event) {
    pe_state *pe = &analysis->pes[event->log];
    pe->snapshots++;
    pe->seen = 0;
    rk__table_clear(&pe->old_waits);
    pe->old_waits = pe->waits;
    pe->waits = (rk__table){0};
}

/* A state is followed through time only while `schedule` is on to end it. */
static void take_state(run_analysis *analysis, const log_event *event, process_info *process) {
    uint64_t seen = field_state(event->snapshot_process.state);
    process_state state = seen == RK_SEEN_WAITING                               ? STATE_BLOCKED
                          : seen == RK_SEEN_RUNNABLE                            ? STATE_RUNNABLE
                          : seen == RK_SEEN_RUNNING || seen == RK_SEEN_BLOCKING ? STATE_RUNNING
                                                                                : STATE_UNKNOWN;
    bool is_followed = analysis->sees_schedule &&
                       reader_log(analysis->reader, event->log)->mask & RK_KIND_schedule;
    count_process_time(analysis, process, event->time);
    if (process->state == STATE_COLLECTING ||
        (process->traced && process->state != STATE_UNKNOWN && process->since >= analysis->gap_end))
        return;
    enter_state(analysis, process, is_followed ? state : STATE_UNKNOWN, event->time);
    process->traced = false;
    process->seen = (uint8_t)state;
    process->cause = (uint32_t)event->snapshot_process.cause;
    if (process->state == STATE_RUNNING) {
        process->run_began = event->time;
        process->scheduler = NO_SCHEDULER;
        process->own_thread = seen == RK_SEEN_BLOCKING;
    }
}

void take_from_snapshot(run_analysis *analysis, const log_event *event, process_info *process) {
    if (process->state == STATE_EXITED)
        return;
    work_totals *totals = &process->totals;
    int64_t age = duration_of(event->snapshot_process.age), now = event->time;
    if (event->snapshot_process.label)
        process->label = (log_string)event->snapshot_process.label;
    set_queue(process, event->snapshot_process.queue, now);
    process->mid_batch = true;
    if (field_state(event->snapshot_process.state) == RK_SEEN_UNKNOWN)
        return;
    raise_to(&totals->heap_peak, process->heap = event->snapshot_process.heap);
    take_state(analysis, event, process);
    if (field_state(event->snapshot_process.state) == RK_SEEN_RUNNING && age >= LEAST_STRETCH)
        note_length(&totals->longest_run, &process->longest_run_at, age, now);
    if (waits_for_another(process) && field_state(event->snapshot_process.state) == RK_SEEN_WAITING)
        note_length(&totals->longest_wait, &process->longest_wait_at, age, now);

    /* A wait counts towards a cycle if it is long, or was there in the snapshot before. The key of
     * one that does not count yet is inverted. A caller may be awake, to turn down other mail. */
    pe_state *pe = &analysis->pes[event->log];
    log_pid awaited = event->snapshot_process.awaited;
    bool lasts = age >= LEAST_WAIT || table_get(&pe->old_waits, process->pid) == awaited ||
                 table_get(&pe->old_waits, ~process->pid) == awaited;
    if (awaited)
        *table_slot(&pe->waits, lasts ? process->pid : ~process->pid) = awaited;
}

/* Whom `pid` is in a lasting wait for, or zero. */
static log_pid awaited_by(const run_analysis *analysis, log_pid pid) {
    const pe_state *pe = pe_state_of(analysis, pid_node(pid));
    const process_info *process = analysis_process(analysis, pid);
    return pe && process && process->state != STATE_EXITED ? table_get(&pe->waits, pid) : 0;
}

static void note_cycle(run_analysis *analysis, log_pid member, int64_t now) {
    log_pid lowest = member;
    for (log_pid pid = member; (pid = awaited_by(analysis, pid)) != member;)
        lowest = pid < lowest ? pid : lowest;
    wait_cycle found = {.to = now};
    log_pid pid = lowest;
    do {
        const process_info *process = analysis_process(analysis, pid);
        lengthen_to(&found.from, process->longest_wait_at - process->totals.longest_wait);
        if (found.length < CYCLE_NAMED) {
            found.members[found.length].pid = pid;
            found.members[found.length].label = process->label;
            found.members[found.length].cause = process->cause;
        }
        found.length++;
    } while ((pid = awaited_by(analysis, pid)) != lowest);

    wait_cycle *known = analysis->cycles.items;
    size_t count = VECTOR_COUNT(&analysis->cycles, wait_cycle), at = 0;
    while (at < count && known[at].members[0].pid != lowest)
        at++;
    if (at < MOST_CYCLES)
        *VECTOR_AT(&analysis->cycles, wait_cycle, at) = found;
}

/* Each process waits for one other, so a walk that meets its own trail has found a cycle. `trails`
 * maps each process that has been passed to the start of that walk. */
static void follow_waits(run_analysis *analysis, rk__table *trails, log_pid start, int64_t now) {
    log_pid pid = start;
    for (; pid && !table_get(trails, pid); pid = awaited_by(analysis, pid))
        *table_slot(trails, pid) = start;
    if (pid && table_get(trails, pid) == start)
        note_cycle(analysis, pid, now);
}

static void find_cycles(run_analysis *analysis, const pe_state *pe, int64_t now) {
    rk__table trails = {0};
    for (rk__entry *start = NULL; (start = rk__table_next(&pe->waits, start));)
        follow_waits(analysis, &trails, start->key, now);
    rk__table_clear(&trails);
}

/* The runtime gives the members of a cycle in order, so the last one closes it. */
void note_cycle_member(run_analysis *analysis, const log_event *event, process_info *process) {
    pe_state *pe = &analysis->pes[event->log];
    note_length(&process->totals.longest_wait, &process->longest_wait_at, LOGGED_CYCLE,
                event->time);
    if (process->pid != pe->next_in_cycle)
        pe->cycle_start = process->pid;
    pe->next_in_cycle = *table_slot(&pe->waits, process->pid) = event->runtime_cycle.other;
    rk__table trails = {0};
    if (pe->next_in_cycle == pe->cycle_start)
        follow_waits(analysis, &trails, pe->cycle_start, event->time);
    rk__table_clear(&trails);
}

void end_snapshot(run_analysis *analysis, const log_event *event) {
    pe_state *pe = &analysis->pes[event->log];
    /* A file may be damaged. From a tether, only --pid keeps back a part, and that is not followed.
     */
    bool is_whole = pe->snapshots > 0 && (pe->seen == event->snapshot_end.processes ||
                                          reader_log(analysis->reader, event->log)->live);
    process_info *process;
    for (size_t cursor = 0; is_whole && (process = analysis_next_process(analysis, &cursor));)
        if (pid_node(process->pid) == event->node && process->snapshot != pe->snapshots) {
            process->heap = 0;
            enter_state(analysis, process, STATE_EXITED, event->time);
        }
    find_cycles(analysis, pe, event->time);
}
