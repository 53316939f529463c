/* analysis.c: follows each process and scheduler from state to state, as the events come.
 *
 * Any kind may be off, and a log may start late or have gaps. So no event relies on an earlier
 * one, and time that no event accounts for is STATE_UNKNOWN.
 */
#include "analysis/state.h"

#include "telemetry/format.h"

#include <stdlib.h>

run_analysis *analysis_new(const log_reader *reader, const span_observer *observer) {
    run_analysis *analysis = allocate(sizeof *analysis);
    analysis->reader = reader;
    analysis->event_counts = allocate(reader_type_count(reader) * sizeof(uint64_t));
    analysis->processes = store_new();
    analysis->summary.deadlock_at = -1;
    if (observer)
        analysis->observer = *observer;
    for (size_t i = 0; i < reader_type_count(reader); i++) {
        const event_type *type = reader_type(reader, i);
        if (type->code == RK_EVENT_signal_receive)
            analysis->sees_receives =
                type->wanted && !filter_picks_processes(reader_filter(reader));
        if (type->code == RK_EVENT_schedule_block)
            analysis->sees_schedule = type->wanted;
    }
    analysis->pes = allocate(reader_log_count(reader) * sizeof *analysis->pes);
    for (size_t i = 0; i < reader_log_count(reader); i++) {
        const log_info *log = reader_log(reader, i);
        analysis->pes[i].capacity = log->schedulers ? log->schedulers : MAX_SCHEDULERS;
        analysis->pes[i].retired.log = i;
    }
    return analysis;
}

void analysis_free(run_analysis *analysis) {
    store_free(analysis->processes);
    for (size_t i = 0; i < reader_log_count(analysis->reader); i++) {
        rk__vector_free(&analysis->pes[i].schedulers);
        rk__table_clear(&analysis->pes[i].waits);
        rk__table_clear(&analysis->pes[i].old_waits);
    }
    rk__vector *vectors[] = {
        &analysis->meters,           &analysis->reasons,      &analysis->records,
        &analysis->pe_ends,          &analysis->cycles,       &analysis->groups,
        &analysis->ranking.kept,     &analysis->shown.groups, &analysis->shown.ranking.kept,
        &analysis->shown.schedulers, &analysis->shown.pes,    &analysis->shown.reasons,
        &analysis->shown.records,    &analysis->shown.deaths};
    for (size_t i = 0; i < RK_COUNT_OF(vectors); i++)
        rk__vector_free(vectors[i]);
    rk__table *tables[] = {&analysis->meter_index, &analysis->record_index,
                           &analysis->record_counts, &analysis->pe_end_index};
    for (size_t i = 0; i < RK_COUNT_OF(tables); i++)
        rk__table_clear(tables[i]);
    free(analysis->pes);
    free(analysis->event_counts);
    free(analysis);
}

const char *state_name(process_state state) {
    static const char *const names[STATE_COUNT] = {"unknown", "running",    "runnable",
                                                   "blocked", "collecting", "exited"};
    return names[state];
}

process_info *analysis_process(const run_analysis *analysis, log_pid pid) {
    process_info *process = store_find(analysis->processes, pid);
    return process && process->pid == pid ? process : NULL;
}

process_info *analysis_next_process(const run_analysis *analysis, size_t *cursor) {
    return store_next(analysis->processes, cursor);
}

void count_demand(pe_state *pe, int64_t now) {
    if (now <= pe->counted_to)
        return;
    pe->demand += (double)(now - pe->counted_to) * (double)rk__min(pe->active, pe->capacity);
    pe->counted_to = now;
}

static bool is_active(process_state state) {
    return state == STATE_RUNNING || state == STATE_RUNNABLE || state == STATE_COLLECTING;
}

static void set_state(run_analysis *analysis, process_info *process, process_state state,
                      int64_t now) {
    pe_state *pe = is_active(state) != is_active(process->state)
                       ? pe_state_of(analysis, pid_node(process->pid))
                       : NULL;
    if (pe) {
        count_demand(pe, now);
        pe->active = is_active(state) ? pe->active + 1 : pe->active - 1;
    }
    process->seen = process->state == STATE_COLLECTING ? STATE_RUNNING : STATE_UNKNOWN;
    process->state = (uint8_t)state;
    process->since = now;
    if (state != STATE_RUNNING && state != STATE_COLLECTING)
        process->run_began = NOT_RUNNING;
}

/* Whether the event that ended its present state may be among those lost. */
static bool outlasts_gap(const run_analysis *analysis, const process_info *process, int64_t now) {
    return process->since < analysis->gap_end && is_active(process->state) &&
           (process->since < analysis->gap_start || now > analysis->gap_end);
}

static void count_off_scheduler(run_analysis *analysis, const process_info *process, int64_t ns) {
    pe_state *pe = pe_state_of(analysis, pid_node(process->pid));
    if (!pe)
        return;
    pe->retired.off_schedulers += ns;
    if (process->scheduler < VECTOR_COUNT(&pe->schedulers, scheduler_info))
        VECTOR_ITEMS(&pe->schedulers, scheduler_info)[process->scheduler].handed_off += ns;
}

void count_process_time(run_analysis *analysis, process_info *process, int64_t now) {
    int64_t from = process->counted_to;
    if (now <= from || process->state == STATE_EXITED)
        return;
    if (outlasts_gap(analysis, process, now))
        set_state(analysis, process, STATE_UNKNOWN, from);
    work_totals *totals = &process->totals;
    totals->time[process->state] += now - from;
    process->counted_to = now;
    if (is_off_scheduler(process))
        count_off_scheduler(analysis, process, now - from);
    if (process->state == STATE_RUNNING && !process->own_thread &&
        process->run_began >= analysis->gap_end)
        note_length(&totals->longest_run, &process->longest_run_at, now - process->run_began, now);
    if (process->state == STATE_BLOCKED && waits_for_another(process) &&
        process->since >= analysis->gap_end)
        note_length(&totals->longest_wait, &process->longest_wait_at, now - process->since, now);
    if (analysis->observer.span)
        analysis->observer.span(analysis->observer.context, process, from, now);
}

void count_scheduler_time(scheduler_info *scheduler, int64_t now) {
    if (now <= scheduler->counted_to)
        return;
    if (scheduler->running)
        scheduler->busy += now - scheduler->counted_to;
    else if (scheduler->sleeping)
        scheduler->asleep += now - scheduler->counted_to;
    scheduler->counted_to = now;
}

void enter_state(run_analysis *analysis, process_info *process, process_state state, int64_t now) {
    if (process->state == STATE_EXITED)
        return;
    count_process_time(analysis, process, now);
    set_state(analysis, process, state, now);
    analysis->summary.alive -= state == STATE_EXITED;
}

static void retire(run_analysis *analysis, process_info *process, int64_t now) {
    enter_state(analysis, process, STATE_EXITED, now);
    if (analysis->observer.retire)
        analysis->observer.retire(analysis->observer.context, process);
    tally_process(process, &analysis->groups, &analysis->ranking);
    pe_state *pe = pe_state_of(analysis, pid_node(process->pid));
    if (pe)
        tally_for_pe(process, &pe->retired);
}

/* Finds or starts following a process. Null for one that a newer has already replaced. */
static process_info *follow(run_analysis *analysis, log_pid pid, int64_t now) {
    process_info *process = store_find(analysis->processes, pid);
    if (process && process->pid == pid)
        return process;
    if (process && !rk__is_later_generation(pid, process->pid))
        return NULL;
    if (process)
        retire(analysis, process, now);
    else
        process = store_add(analysis->processes, pid);
    *process = (process_info){.pid = pid,
                              .label = reader_label(analysis->reader, pid),
                              .scheduler = NO_SCHEDULER,
                              .since = now,
                              .counted_to = now,
                              .run_began = NOT_RUNNING};
    analysis->summary.processes++;
    raise_to(&analysis->summary.alive_peak, ++analysis->summary.alive);
    return process;
}

/* With its time counted up to the event's. Null for a thread that is no scheduler. */
static scheduler_info *scheduler_at(run_analysis *analysis, const log_event *event,
                                    uint64_t number) {
    uint32_t count = reader_log(analysis->reader, event->log)->schedulers;
    if (number >= MAX_SCHEDULERS || (count > 0 && number >= count))
        return NULL;
    scheduler_info *scheduler =
        VECTOR_AT(&analysis->pes[event->log].schedulers, scheduler_info, number);
    count_scheduler_time(scheduler, event->time);
    return scheduler;
}

static void leave_scheduler(run_analysis *analysis, const log_event *event,
                            const process_info *process) {
    scheduler_info *scheduler = scheduler_at(analysis, event, process->scheduler);
    if (scheduler && scheduler->running == process->pid)
        scheduler->running = 0;
}

static void on_run(run_analysis *analysis, const log_event *event, process_info *process) {
    leave_scheduler(analysis, event, process);
    enter_state(analysis, process, STATE_RUNNING, event->time);
    scheduler_info *scheduler = scheduler_at(analysis, event, event->schedule_run.scheduler);
    process->scheduler = scheduler ? (uint32_t)event->schedule_run.scheduler : NO_SCHEDULER;
    process->own_thread = !scheduler;
    process->run_began = event->time;
    process->woken = process->handed_off = false;
    process->totals.runs++;
    if (scheduler) {
        process_info *displaced =
            scheduler->running ? analysis_process(analysis, scheduler->running) : NULL;
        if (displaced) /* the end of its run was lost */
            enter_state(analysis, displaced, STATE_UNKNOWN, event->time);
        scheduler->running = process->pid;
        scheduler->sleeping = false;
        scheduler->runs++;
    }
}

static void on_block(run_analysis *analysis, const log_event *event, process_info *process) {
    uint64_t cause = event->schedule_block.cause;
    bool runnable = cause == RK_BLOCK_PREEMPTED || cause == RK_BLOCK_YIELD || process->woken;
    process_state state = cause == RK_BLOCK_EXIT ? STATE_EXITED
                          : runnable             ? STATE_RUNNABLE
                                                 : STATE_BLOCKED;
    process->held_back = cause == RK_BLOCK_MAILBOX_FULL;
    process->totals.full_waits += process->held_back;
    process->woken = false;
    leave_scheduler(analysis, event, process);
    enter_state(analysis, process, state, event->time);
    process->cause = (uint32_t)cause;
}

static void on_ready(run_analysis *analysis, const log_event *event, process_info *process) {
    if (process->state == STATE_RUNNING || process->state == STATE_COLLECTING)
        process->woken = true;
    else if (process->state != STATE_RUNNABLE)
        enter_state(analysis, process, STATE_RUNNABLE, event->time);
}

static void on_exit_of(run_analysis *analysis, const log_event *event, process_info *process) {
    note_exit(analysis, event, process);
    process->heap = 0;
    leave_scheduler(analysis, event, process);
    enter_state(analysis, process, STATE_EXITED, event->time);
}

static void on_gc_begin(run_analysis *analysis, const log_event *event, process_info *process) {
    if (process->state != STATE_COLLECTING)
        process->before_pause = process->state;
    enter_state(analysis, process, STATE_COLLECTING, event->time);
}

static void end_pause(run_analysis *analysis, const log_event *event, process_info *process,
                      uint64_t heap) {
    work_totals *totals = &process->totals;
    raise_to(&totals->heap_peak, process->heap = heap);
    if (process->state != STATE_COLLECTING)
        return;
    int64_t pause = event->time - process->since;
    if (process->since >= analysis->gap_end)
        note_length(&totals->longest_pause, &process->longest_pause_at, pause, event->time);
    analysis->summary.pauses[63 - __builtin_clzll((uint64_t)pause | 1)]++;
    if (process->before_pause == STATE_RUNNING && process->run_began != NOT_RUNNING)
        process->run_began += pause; /* a long run is the program's own doing */
    enter_state(analysis, process, process->before_pause, event->time);
}

static void on_gc_end(run_analysis *analysis, const log_event *event, process_info *process) {
    work_totals *totals = &process->totals;
    *(event->gc_end.major ? &totals->majors : &totals->minors) += 1;
    totals->copied += event->gc_end.copied;
    totals->allocated += event->gc_end.allocated;
    end_pause(analysis, event, process, event->gc_end.heap);
}

/* Each slice is a pause of its own, and all the slices of a cycle count as one collection. */
static void on_gc_slice_end(run_analysis *analysis, const log_event *event, process_info *process) {
    work_totals *totals = &process->totals;
    totals->slices++;
    if (event->gc_slice_end.last)
        *(event->gc_slice_end.major ? &totals->majors : &totals->minors) += 1;
    totals->copied += event->gc_slice_end.copied;
    end_pause(analysis, event, process, event->gc_slice_end.heap);
}

void set_queue(process_info *process, uint64_t length, int64_t now) {
    process->queue = length;
    if (length > process->totals.queue_peak) {
        process->totals.queue_peak = length;
        process->queue_peak_at = now;
    }
}

static void on_send(run_analysis *analysis, const log_event *event, process_info *sender) {
    bool held_back = sender && sender->held_back;
    if (sender) {
        sender->held_back = false;
        sender->totals.sent++;
        sender->totals.sent_bytes += event->signal_send.bytes;
    }
    /* A receiver that never looks at its mailbox shows only here. But a filter may hide the
     * receives, and those of another node may be in a log that is not being read. */
    log_pid pid = event->signal_send.receiver;
    if (pid == 0 || pid_node(pid) != event->node || !analysis->sees_receives)
        return;
    process_info *receiver = follow(analysis, pid, event->time);
    if (!receiver || receiver->state == STATE_EXITED)
        return;
    receiver->bounded |= held_back;
    receiver->snapshot = analysis->pes[event->log].snapshots;
    set_queue(receiver, receiver->queue + 1, event->time);
}

/* The event counts only the messages that the process has fetched, which it does in batches. While
 * it works through one, the sends have to tell the rest. */
static void on_receive(const log_event *event, process_info *process) {
    uint64_t left = event->signal_receive.queue;
    bool same_batch = (left + 1 == process->fetched || process->mid_batch) && process->queue > left;
    set_queue(process, same_batch ? process->queue - 1 : left, event->time);
    process->fetched = (uint32_t)left;
    process->mid_batch = false;
    process->totals.received++;
}

static void on_process_event(run_analysis *analysis, const log_event *event,
                             process_info *process) {
    switch (event->type->code) {
    case RK_EVENT_schedule_run:
        on_run(analysis, event, process);
        break;
    case RK_EVENT_schedule_block:
        on_block(analysis, event, process);
        break;
    case RK_EVENT_schedule_ready:
        on_ready(analysis, event, process);
        break;
    case RK_EVENT_signal_receive:
        on_receive(event, process);
        break;
    case RK_EVENT_signal_put:
        process->totals.sent++;
        process->totals.sent_bytes += event->signal_put.bytes;
        break;
    case RK_EVENT_signal_take:
        process->totals.received++;
        break;
    case RK_EVENT_snapshot_process:
        take_from_snapshot(analysis, event, process);
        break;
    case RK_EVENT_runtime_cycle:
        note_cycle_member(analysis, event, process);
        break;
    case RK_EVENT_process_host:
        process->host = (log_string)event->process_host.host;
        break;
    case RK_EVENT_process_restart:
        note_restart(analysis, event, process);
        break;
    case RK_EVENT_runtime_mailbox_growth:
        set_queue(process, event->runtime_mailbox_growth.length, event->time);
        break;
    case RK_EVENT_gc_slice_end:
        on_gc_slice_end(analysis, event, process);
        break;
    case RK_EVENT_gc_slice_begin:
    case RK_EVENT_gc_begin:
        on_gc_begin(analysis, event, process);
        break;
    case RK_EVENT_gc_end:
        on_gc_end(analysis, event, process);
        break;
    case RK_EVENT_process_spawn:
        process->label = (log_string)event->process_spawn.label;
        analysis->summary.spawns++;
        break;
    case RK_EVENT_process_label:
        process->label = (log_string)event->process_label.label;
        break;
    case RK_EVENT_process_exit:
        on_exit_of(analysis, event, process);
        break;
    case RK_EVENT_runtime_long_stretch:
        note_length(&process->totals.longest_run, &process->longest_run_at,
                    duration_of(event->runtime_long_stretch.ns), event->time);
        break;
    case RK_EVENT_runtime_stack_stall:
        process->totals.stack_stalls++;
        break;
    default:
        break;
    }
}

static void on_scheduler_event(run_analysis *analysis, const log_event *event) {
    scheduler_info *scheduler = scheduler_at(analysis, event, event->scheduler);
    unsigned code = event->type->code;
    if (!scheduler)
        return;
    scheduler->steals += code == RK_EVENT_schedule_steal;
    scheduler->hand_offs += code == RK_EVENT_schedule_hand_off;
    scheduler->sleeping = code == RK_EVENT_schedule_sleep;
    process_info *relieved =
        code == RK_EVENT_schedule_hand_off ? analysis_process(analysis, scheduler->running) : NULL;
    if (relieved) {
        count_process_time(analysis, relieved, event->time);
        relieved->handed_off = true;
    }
    scheduler->running = 0;
}

static void on_meter(run_analysis *analysis, const log_event *event) {
    log_string name = (log_string)event->meter_summary.name;
    uint64_t *index = table_slot(&analysis->meter_index, pair_key(event->node, name));
    if (*index == 0)
        *index = VECTOR_COUNT(&analysis->meters, meter_info) + 1;
    *VECTOR_AT(&analysis->meters, meter_info, *index - 1) =
        (meter_info){name, event->node, event->meter_summary.figures};
}

/* The events that would end the runs now on the event's node will not come. */
static void forget_runs(run_analysis *analysis, const log_event *event) {
    const rk__vector *of_node = &analysis->pes[event->log].schedulers;
    for (size_t number = 0; number < VECTOR_COUNT(of_node, scheduler_info); number++) {
        scheduler_info *scheduler = scheduler_at(analysis, event, number);
        if (!scheduler)
            return;
        process_info *process = analysis_process(analysis, scheduler->running);
        if (process)
            enter_state(analysis, process, STATE_UNKNOWN, event->time);
        scheduler->running = 0;
        scheduler->sleeping = false;
    }
}

/* Once `schedule` is off, nothing tells what a process is doing. */
static void on_mask(run_analysis *analysis, const log_event *event) {
    pe_state *pe = &analysis->pes[event->log];
    if ((event->runtime_mask.mask & RK_KIND_schedule) || !pe->saw_schedule)
        return;
    pe->saw_schedule = false;
    forget_runs(analysis, event);
    process_info *process;
    for (size_t cursor = 0; (process = analysis_next_process(analysis, &cursor));)
        if (pid_node(process->pid) == event->node)
            enter_state(analysis, process, STATE_UNKNOWN, event->time);
}

static void on_gap(run_analysis *analysis, const log_event *event) {
    forget_runs(analysis, event);
    analysis->gap_start = event->time;
    lengthen_to(&analysis->gap_end, event->time + duration_of(event->runtime_lost.ns));
}

static void on_other_event(run_analysis *analysis, const log_event *event) {
    switch (event->type->code) {
    case RK_EVENT_schedule_steal:
    case RK_EVENT_schedule_hand_off:
    case RK_EVENT_schedule_sleep:
    case RK_EVENT_schedule_wake:
        on_scheduler_event(analysis, event);
        break;
    case RK_EVENT_meter_summary:
        on_meter(analysis, event);
        break;
    case RK_EVENT_runtime_stop:
        analysis->pes[event->log].stopping = true;
        break;
    case RK_EVENT_runtime_deadlock:
        analysis->summary.deadlock_at = event->time;
        break;
    case RK_EVENT_runtime_pe_end:
    case RK_EVENT_runtime_pe_lost:
        note_pe_end(analysis, event);
        break;
    case RK_EVENT_runtime_mask:
        on_mask(analysis, event);
        break;
    case RK_EVENT_runtime_lost:
        on_gap(analysis, event);
        break;
    case RK_EVENT_snapshot_begin:
        begin_snapshot(analysis, event);
        break;
    case RK_EVENT_snapshot_end:
        end_snapshot(analysis, event);
        break;
    default:
        break;
    }
}

process_info *analysis_add(run_analysis *analysis, const log_event *event) {
    unsigned code = event->type->code;
    pe_state *pe = &analysis->pes[event->log];
    analysis->event_counts[event->type->index]++;
    analysis->now = event->time;
    /* A sample may be all that is ever seen of a process, which would then seem to live on. */
    bool follows = event->pid && code != RK_EVENT_snapshot_sample;
    process_info *process = follows ? follow(analysis, event->pid, event->time) : NULL;
    if (process && pid_node(event->pid) == event->node)
        process->snapshot = pe->snapshots;
    pe->seen += code == RK_EVENT_snapshot_process;
    if (event->type->kind_mask == RK_KIND_schedule) {
        pe->saw_schedule = true;
        if (process)
            process->traced = true;
    }
    if (code == RK_EVENT_signal_send)
        on_send(analysis, event, process);
    else if (process)
        on_process_event(analysis, event, process);
    else
        on_other_event(analysis, event);
    /* A send to a newer process in the sender's own slot can only be nonsense. */
    return process && process->pid == event->pid ? process : NULL;
}
