/* timeline.c: mirrors each change that the analysis makes to a process into the rows that show it.
 *
 * Invariant: a track of a node, a group or a process is the sum of the shares of its processes.
 */
#include "report/timeline.h"

#include "log/nodes.h"
#include "support.h"

#include <math.h>
#include <stdlib.h>

enum {
    SEGMENTS_PER_ARROW = 10,
    MAX_SPAN_NAMES = 1024
};

/* What one process now adds to the tracks, and to whose. It lies in process_info.user_bytes, so
 * rows are named by their index plus one. */
typedef struct __attribute__((may_alias)) {
    uint32_t own, group;
    uint32_t scheduler; /* while it is on one; or, with `is_off`, the one that it was on */
    log_string label, host;
    uint8_t state;
    bool is_alive;
    bool is_off; /* it runs on a thread that serves no scheduler */
    uint64_t heap, queue;
} share;

/* Its `group` is zero until the process has been mirrored. */
static share *share_of(process_info *process) {
    _Static_assert(sizeof(share) <= sizeof process->user_bytes, "a share fits");
    return (share *)(void *)process->user_bytes;
}

static uint32_t number_of(const page_row *row) {
    return row ? row->index + 1 : 0;
}

static page_row *row_of(const run_timeline *timeline, uint32_t number) {
    return number ? row_at(&timeline->rows, number - 1) : NULL;
}

static page_row *closest_row(const run_timeline *timeline, const share *part) {
    return row_of(timeline, part->own ? part->own : part->group);
}

static bool has_channel(process_state state) {
    return state >= STATE_RUNNING && state <= STATE_COLLECTING;
}

static size_t channel_of(process_state state) {
    return (size_t)(state - STATE_RUNNING);
}

static void move_gauge(step_track *gauge, uint64_t from, uint64_t to, int64_t now) {
    if (from != to)
        *track_change(gauge, now) += (double)to - (double)from;
}

static void move_state(page_row *row, process_state from, process_state to, int64_t now) {
    if (from == to)
        return;
    double *counts = track_change(&row->tracks[TRACK_STATES], now);
    if (has_channel(from))
        counts[channel_of(from)]--;
    if (has_channel(to))
        counts[channel_of(to)]++;
}

static void move_share(page_row *row, const share *from, const share *to, int64_t now) {
    move_state(row, from->state, to->state, now);
    move_gauge(&row->tracks[TRACK_HEAP], from->heap, to->heap, now);
    move_gauge(&row->tracks[TRACK_QUEUE], from->queue, to->queue, now);
    if (row->kind == ROW_PROCESS)
        return;
    move_gauge(&row->tracks[TRACK_RUNNABLE], from->state == STATE_RUNNABLE,
               to->state == STATE_RUNNABLE, now);
    move_gauge(&row->tracks[TRACK_ALIVE], from->is_alive, to->is_alive, now);
}

/* Changes the share in a group, and in its host and node. */
static void move_upwards(page_row *group, const share *from, const share *to, int64_t now) {
    for (page_row *row = group; row; row = row->parent)
        move_share(row, from, to, now);
}

/* A scheduler is in its occupant's state, and its tag is the occupant's row. While it sleeps it is
 * blocked, and its tag is zero, or one more than the row of a process that runs on without it. */
static void occupy(page_row *scheduler, log_pid pid, process_state state, uint32_t tag,
                   int64_t now) {
    step_track *states = &scheduler->tracks[TRACK_STATES];
    memset(track_change(states, now), 0, sizeof states->now);
    if (has_channel(state))
        states->now[channel_of(state)] = 1;
    scheduler->occupant = pid;
    scheduler->asleep = state == STATE_BLOCKED;
    states->tag =
        (int32_t)(scheduler->asleep && scheduler->handed_off ? scheduler->handed_off_row + 1 : tag);
}

static void leave_scheduler(page_row *scheduler, const share *from, log_pid pid, int64_t now) {
    scheduler->handed_off -= from->is_off;
    if (scheduler->occupant == pid)
        occupy(scheduler, 0, STATE_UNKNOWN, 0, now);
    else if (scheduler->asleep && scheduler->handed_off == 0)
        occupy(scheduler, 0, STATE_BLOCKED, 0, now);
}

static void move_scheduler(run_timeline *timeline, const process_info *process, const share *from,
                           share *to) {
    uint32_t node = pid_node(process->pid);
    bool runs = to->state == STATE_RUNNING || to->state == STATE_COLLECTING;
    page_row *left = row_of(timeline, from->scheduler), *taken = left;
    if (!runs || process->scheduler == NO_SCHEDULER || process->run_began == NOT_RUNNING)
        taken = NULL;
    else if (!left || left->number != process->scheduler)
        taken = scheduler_row(&timeline->rows, node, process->scheduler);
    to->scheduler = number_of(taken);
    to->is_off = is_off_scheduler(process);
    bool moved = taken != left || to->is_off != from->is_off;
    if (!moved && to->state == from->state)
        return;
    if (left && moved)
        leave_scheduler(left, from, process->pid, timeline->now);
    if (from->is_off || to->is_off)
        move_state(threads_row(&timeline->rows, node), from->is_off ? from->state : STATE_UNKNOWN,
                   to->is_off ? to->state : STATE_UNKNOWN, timeline->now);
    if (taken && !to->is_off) {
        occupy(taken, process->pid, to->state, closest_row(timeline, to)->index, timeline->now);
    } else if (taken && moved) {
        taken->handed_off++;
        taken->handed_off_row = closest_row(timeline, to)->index;
    }
}

static void show_span(page_row *own, int64_t now) {
    step_track *spans = &own->tracks[TRACK_SPANS];
    size_t depth = rk__min(own->span_depth, MAX_SPAN_DEPTH);
    *track_change(spans, now) = depth > 0;
    spans->tag = depth > 0 ? (int32_t)own->spans[depth - 1] : 0;
}

static void mirror(run_timeline *timeline, process_info *process) {
    static const share nothing;
    share *part = share_of(process);
    if (!part->group)
        part->own = number_of(process_row(&timeline->rows, process));
    const share before = *part;
    page_row *own = row_of(timeline, part->own);
    bool alive = part->is_alive = process->state != STATE_EXITED;
    part->state = process->state;
    part->heap = alive ? process->heap : 0;
    part->queue = alive ? process->queue : 0;
    part->label = process->label;
    part->host = process->host;
    if (own && own->reserved)
        part->group = number_of(own->parent);
    else if (!part->group || part->label != before.label || part->host != before.host)
        part->group =
            number_of(group_row(&timeline->rows, pid_node(process->pid), part->host, part->label));

    int64_t now = timeline->now;
    page_row *group = row_of(timeline, part->group);
    if (part->group != before.group)
        move_upwards(row_of(timeline, before.group), &before, &nothing, now);
    move_upwards(group, part->group == before.group ? &before : &nothing, part, now);
    move_scheduler(timeline, process, &before, part);

    if (!own)
        return;
    own->parent = group;
    move_share(own, &before, part, now);
    /* A process's tag is why it last left its scheduler. */
    if (part->state != before.state)
        own->tracks[TRACK_STATES].tag =
            part->state == STATE_BLOCKED ? (int32_t)rk__min(process->cause, UINT8_MAX) : 0;
    if (!alive && own->span_depth > 0) {
        own->span_depth = 0;
        show_span(own, now);
    }
}

static void touch(void *context, process_info *process, int64_t from, int64_t to) {
    (void)from, (void)to;
    run_timeline *timeline = context;
    if (timeline->now >= 0)
        *VECTOR_PUSH(&timeline->touched, log_pid) = process->pid;
}

static void release(run_timeline *timeline, process_info *process) {
    const share *part = share_of(process);
    if (!part->group)
        return;
    if (part->own)
        row_of(timeline, part->own)->process = *process;
    for (page_row *row = row_of(timeline, part->group); row->parent; row = row->parent) {
        row->processes++;
        add_totals(&row->totals, &process->totals);
    }
}

static void retire(void *context, process_info *process) {
    mirror(context, process);
    release(context, process);
}

/* The row that stands for `pid` in traffic. That of a sender with no pid is its node's. */
static page_row *party(run_timeline *timeline, const log_event *event, log_pid pid) {
    if (pid == 0)
        return node_row(&timeline->rows, event->node);
    process_info *process = analysis_process(timeline->analysis, pid);
    return process && share_of(process)->group
               ? closest_row(timeline, share_of(process))
               : nearest_row(&timeline->rows, pid, 0, reader_label(timeline->reader, pid));
}

static page_row *actor(run_timeline *timeline, const log_event *event, process_info *process) {
    return process ? closest_row(timeline, share_of(process)) : party(timeline, event, event->pid);
}

static void on_send(run_timeline *timeline, const log_event *event, process_info *sender) {
    process_info *receiver = analysis_process(timeline->analysis, event->signal_send.receiver);
    if (receiver)
        mirror(timeline, receiver);
    page_row *from = actor(timeline, event, sender);
    page_row *to = receiver ? closest_row(timeline, share_of(receiver))
                            : party(timeline, event, event->signal_send.receiver);
    traffic_send(&timeline->traffic, event, from, to);
}

static void on_fault(run_timeline *timeline, const log_event *event) {
    log_string host = (log_string)event->runtime_fault.host;
    if (timeline->fault_count++ < MOST_FAULTS)
        *VECTOR_PUSH(&timeline->faults, simulated_fault) =
            (simulated_fault){(log_string)event->runtime_fault.fault,
                              host,
                              (log_string)event->runtime_fault.peer,
                              event->time,
                              (int64_t)(event->runtime_fault.ns % INT64_MAX),
                              host_row(&timeline->rows, event->node, host)};
}

static void on_span(run_timeline *timeline, const log_event *event, page_row *own) {
    log_string name = (log_string)event->user.name;
    if (event->type->code == RK_EVENT_user_end) {
        own->span_depth -= own->span_depth > 0;
    } else if (own->span_depth++ < MAX_SPAN_DEPTH) {
        own->spans[own->span_depth - 1] = name;
        if (name && timeline->span_names.count < MAX_SPAN_NAMES)
            *table_slot(&timeline->span_names, name) = true;
    }
    show_span(own, event->time);
}

static void on_counter(run_timeline *timeline, const log_event *event) {
    page_row *counter = counter_row(&timeline->rows, event->node, (log_string)event->user.name);
    double value = event->user.value;
    if (counter && isfinite(value))
        *track_change(&counter->tracks[TRACK_VALUE], event->time) = value;
}

static void on_scheduler(run_timeline *timeline, const log_event *event, process_state state) {
    uint32_t number = (uint32_t)rk__min(event->scheduler, UINT32_MAX);
    page_row *scheduler = scheduler_row(&timeline->rows, event->node, number);
    if (scheduler)
        occupy(scheduler, 0, state, 0, event->time);
}

static void on_hand_off(run_timeline *timeline, const log_event *event) {
    process_info *relieved = analysis_process(timeline->analysis, event->schedule_hand_off.pid);
    if (relieved)
        mirror(timeline, relieved);
    on_scheduler(timeline, event, STATE_UNKNOWN);
}

/* For when the events that would wake them may not come. */
static void forget_sleepers(run_timeline *timeline, const log_event *event) {
    const page_row *node = node_row(&timeline->rows, event->node);
    for (size_t i = 0; i < row_count(&timeline->rows); i++) {
        page_row *row = row_at(&timeline->rows, i);
        if (row->kind == ROW_SCHEDULER && row->parent == node && !row->occupant)
            occupy(row, 0, STATE_UNKNOWN, 0, event->time);
    }
}

static void add_event(run_timeline *timeline, const log_event *event) {
    timeline->now = event->time;
    process_info *process = analysis_add(timeline->analysis, event);
    for (const log_pid *pid; (pid = rk__vector_pop(&timeline->touched, sizeof *pid));) {
        process_info *other =
            *pid == event->pid ? NULL : analysis_process(timeline->analysis, *pid);
        if (other)
            mirror(timeline, other);
    }
    if (process)
        mirror(timeline, process);

    switch (event->type->code) {
    case RK_EVENT_signal_send:
        on_send(timeline, event, process);
        break;
    case RK_EVENT_signal_receive:
        traffic_receive(&timeline->traffic, event);
        break;
    case RK_EVENT_signal_put:
        traffic_put(&timeline->traffic, event, actor(timeline, event, process));
        break;
    case RK_EVENT_signal_take:
        traffic_take(&timeline->traffic, event, actor(timeline, event, process));
        break;
    case RK_EVENT_runtime_fault:
        on_fault(timeline, event);
        break;
    case RK_EVENT_signal_pe_send:
        traffic_count(
            &timeline->frames, node_row(&timeline->rows, event->node),
            node_row(&timeline->rows, node_of_pe((uint32_t)event->signal_pe_send.peer, false)),
            event->signal_pe_send.bytes);
        break;
    case RK_EVENT_schedule_sleep:
        on_scheduler(timeline, event, STATE_BLOCKED);
        break;
    case RK_EVENT_schedule_hand_off:
        on_hand_off(timeline, event);
        break;
    case RK_EVENT_schedule_wake:
        on_scheduler(timeline, event, STATE_UNKNOWN);
        break;
    case RK_EVENT_runtime_lost:
    case RK_EVENT_runtime_mask:
        if (event->type->code == RK_EVENT_runtime_lost ||
            !(event->runtime_mask.mask & RK_KIND_schedule))
            forget_sleepers(timeline, event);
        break;
    case RK_EVENT_user_begin:
    case RK_EVENT_user_end:
        if (process && share_of(process)->own)
            on_span(timeline, event, closest_row(timeline, share_of(process)));
        break;
    case RK_EVENT_user_counter:
        on_counter(timeline, event);
        break;
    default:
        break;
    }
}

static void survey(run_timeline *timeline) {
    run_analysis *first = analysis_new(timeline->reader, NULL);
    for (const log_event *event; (event = reader_next(timeline->reader));)
        analysis_add(first, event);
    rows_reserve(&timeline->rows, timeline->reader, analysis_summarize(first));
    analysis_free(first);
    if (!reader_rewind(timeline->reader))
        fatal("cannot read the logs a second time");
}

static bool all_are_files(const log_reader *reader) {
    for (size_t i = 0; i < reader_log_count(reader); i++)
        if (reader_log(reader, i)->size == 0)
            return false;
    return true;
}

/* Nothing is known of a node after its own log ends. */
static void finish_row(const run_timeline *timeline, page_row *row) {
    const page_row *node = row;
    while (node->parent)
        node = node->parent;
    int64_t end = timeline->summary->end;
    size_t log = reader_log_of(timeline->reader, node->number);
    if (log != NO_LOG && reader_log(timeline->reader, log)->end < end)
        end = reader_log(timeline->reader, log)->end;
    for (size_t t = 0; t < TRACK_COUNT; t++)
        track_finish(&row->tracks[t], end);
}

static void find_marked_rows(run_timeline *timeline) {
    const run_summary *summary = timeline->summary;
    for (size_t i = 0; i < summary->record_count; i++) {
        const exit_record *record = &summary->records[i];
        *VECTOR_PUSH(&timeline->marked, page_row *) =
            nearest_row(&timeline->rows, record->pid, record->host, record->label);
    }
    for (size_t i = 0; i < summary->death_count; i++)
        *VECTOR_PUSH(&timeline->marked, page_row *) =
            node_row(&timeline->rows, node_of_pe(summary->deaths[i].pe, false));
}

void timeline_init(run_timeline *timeline, log_reader *reader, size_t process_rows,
                   size_t segments) {
    *timeline =
        (run_timeline){.reader = reader, .traffic.arrow_limit = segments / SEGMENTS_PER_ARROW};
    rows_init(&timeline->rows, reader, process_rows, segments);
}

void timeline_gather(run_timeline *timeline) {
    timeline->surveyed = all_are_files(timeline->reader);
    if (timeline->surveyed)
        survey(timeline);
    timeline->analysis = analysis_new(timeline->reader, &(span_observer){timeline, touch, retire});
    for (const log_event *event; (event = reader_next(timeline->reader));)
        add_event(timeline, event);

    timeline->now = -1; /* the summary changes no state */
    timeline->summary = analysis_summarize(timeline->analysis);
    process_info *process;
    for (size_t cursor = 0; (process = analysis_next_process(timeline->analysis, &cursor));)
        release(timeline, process);
    find_marked_rows(timeline);
    for (size_t i = 0; i < row_count(&timeline->rows); i++)
        finish_row(timeline, row_at(&timeline->rows, i));
}

void timeline_free(run_timeline *timeline) {
    analysis_free(timeline->analysis);
    rows_free(&timeline->rows);
    traffic_free(&timeline->traffic);
    traffic_free(&timeline->frames);
    rk__table_clear(&timeline->span_names);
    rk__vector *vectors[] = {&timeline->touched, &timeline->faults, &timeline->marked};
    for (size_t i = 0; i < RK_COUNT_OF(vectors); i++)
        rk__vector_free(vectors[i]);
}
