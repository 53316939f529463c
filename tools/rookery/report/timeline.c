/* timeline.c: mirrors each change that the analysis makes to a process into the rows that show it.
 *
 * Invariant: a track of a node, a group or a process is the sum of the shares of its processes.
 */
#include "report/timeline.h"

#include "support.h"

#include <math.h>
#include <stdlib.h>

enum {
    SEGMENTS_PER_ARROW = 10,
    MAX_SPAN_NAMES = 1024
};

/* What one process now adds to the tracks, and to whose. It hangs from process_info.user. */
typedef struct {
    page_row *own, *group;
    page_row *scheduler; /* while it is on one */
    log_string label;
    process_state state;
    uint64_t heap, queue;
} share;

static share *share_of(const process_info *process) {
    return process ? (share *)(uintptr_t)process->user : NULL;
}

static page_row *closest_row(const share *part) {
    return part->own ? part->own : part->group;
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

static void move_share(page_row *row, const share *from, const share *to, int64_t now) {
    if (from->state != to->state) {
        double *counts = track_change(&row->tracks[TRACK_STATES], now);
        if (has_channel(from->state))
            counts[channel_of(from->state)]--;
        if (has_channel(to->state))
            counts[channel_of(to->state)]++;
    }
    move_gauge(&row->tracks[TRACK_HEAP], from->heap, to->heap, now);
    move_gauge(&row->tracks[TRACK_QUEUE], from->queue, to->queue, now);
}

/* A scheduler is in its occupant's state, or blocked while it sleeps. Its tag is the occupant's
 * row, and a process's is why it last left its scheduler. */
static void occupy(page_row *scheduler, log_pid pid, process_state state, uint32_t tag,
                   int64_t now) {
    step_track *states = &scheduler->tracks[TRACK_STATES];
    memset(track_change(states, now), 0, sizeof states->now);
    if (has_channel(state))
        states->now[channel_of(state)] = 1;
    states->tag = (int32_t)tag;
    scheduler->occupant = pid;
}

static void move_scheduler(run_timeline *timeline, const process_info *process, const share *from,
                           share *to) {
    bool on = to->state == STATE_RUNNING || to->state == STATE_COLLECTING;
    if (!on || process->scheduler == NO_SCHEDULER)
        to->scheduler = NULL;
    else if (!from->scheduler || from->scheduler->number != process->scheduler)
        to->scheduler = scheduler_row(&timeline->rows, pid_node(process->pid), process->scheduler);
    /* After a hand-off a process runs on, but its scheduler serves others. */
    bool held = from->scheduler && from->scheduler->occupant == process->pid;
    if (held && to->scheduler != from->scheduler)
        occupy(from->scheduler, 0, STATE_UNKNOWN, 0, timeline->now);
    if (to->scheduler && (to->scheduler != from->scheduler || (held && to->state != from->state)))
        occupy(to->scheduler, process->pid, to->state, closest_row(to)->index, timeline->now);
}

static void show_span(page_row *own, int64_t now) {
    step_track *spans = &own->tracks[TRACK_SPANS];
    size_t depth = rk__min(own->span_depth, MAX_SPAN_DEPTH);
    *track_change(spans, now) = depth > 0;
    spans->tag = depth > 0 ? (int32_t)own->spans[depth - 1] : 0;
}

static share *add_share(run_timeline *timeline, process_info *process) {
    share *added = allocate(sizeof *added);
    added->own = process_row(&timeline->rows, process);
    added->label = process->label;
    added->group = added->own && added->own->reserved
                       ? added->own->parent
                       : group_row(&timeline->rows, pid_node(process->pid), process->label);
    process->user = (uintptr_t)added;
    return added;
}

static void mirror(run_timeline *timeline, process_info *process) {
    static const share nothing;
    share *part = process->user ? share_of(process) : add_share(timeline, process);
    const share before = *part;
    bool alive = process->state != STATE_EXITED;
    part->state = process->state;
    part->heap = alive ? process->heap : 0;
    part->queue = alive ? process->queue : 0;
    part->label = process->label;
    if (part->label != before.label && !(part->own && part->own->reserved))
        part->group = group_row(&timeline->rows, pid_node(process->pid), part->label);

    int64_t now = timeline->now;
    if (part->group == before.group) {
        move_share(part->group, &before, part, now);
    } else {
        move_share(before.group, &before, &nothing, now);
        move_share(part->group, &nothing, part, now);
    }
    move_share(part->group->parent, &before, part, now);
    move_scheduler(timeline, process, &before, part);

    page_row *own = part->own;
    if (!own)
        return;
    own->parent = part->group;
    move_share(own, &before, part, now);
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
        *VECTOR_PUSH(&timeline->touched, process_info *) = process;
}

static void release(process_info *process) {
    share *part = share_of(process);
    if (part && part->own)
        part->own->process = *process;
    free(part);
    process->user = 0;
}

static void retire(void *context, process_info *process) {
    mirror(context, process);
    release(process);
}

/* The row that stands for `pid` in traffic. That of a sender with no pid is its node's. */
static page_row *party(run_timeline *timeline, const log_event *event, log_pid pid) {
    if (pid == 0)
        return node_row(&timeline->rows, event->node);
    const share *part = share_of(analysis_process(timeline->analysis, pid));
    if (part)
        return closest_row(part);
    page_row *own = (page_row *)(uintptr_t)table_get(&timeline->rows.by_pid, pid);
    return own ? own
               : group_row(&timeline->rows, pid_node(pid), reader_label(timeline->reader, pid));
}

static void on_send(run_timeline *timeline, const log_event *event, const process_info *sender) {
    process_info *receiver = analysis_process(timeline->analysis, event->signal_send.receiver);
    if (receiver)
        mirror(timeline, receiver);
    page_row *from = sender ? closest_row(share_of(sender)) : party(timeline, event, event->pid);
    page_row *to = receiver ? closest_row(share_of(receiver))
                            : party(timeline, event, event->signal_send.receiver);
    traffic_send(&timeline->traffic, event, from, to);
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
    for (process_info **other; (other = rk__vector_pop(&timeline->touched, sizeof(void *)));)
        if (*other != process)
            mirror(timeline, *other);
    if (process)
        mirror(timeline, process);

    switch (event->type->code) {
    case RK_EVENT_signal_send:
        on_send(timeline, event, process);
        break;
    case RK_EVENT_signal_receive:
        traffic_receive(&timeline->traffic, event);
        break;
    case RK_EVENT_signal_pe_send:
        traffic_count(&timeline->frames, node_row(&timeline->rows, event->node),
                      node_row(&timeline->rows, (uint32_t)event->signal_pe_send.peer),
                      event->signal_pe_send.bytes);
        break;
    case RK_EVENT_schedule_sleep:
        on_scheduler(timeline, event, STATE_BLOCKED);
        break;
    case RK_EVENT_schedule_wake:
    case RK_EVENT_schedule_hand_off:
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
            on_span(timeline, event, share_of(process)->own);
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
    if (node->index < reader_log_count(timeline->reader) &&
        reader_log(timeline->reader, node->index)->end < end)
        end = reader_log(timeline->reader, node->index)->end;
    for (size_t t = 0; t < TRACK_COUNT; t++)
        track_finish(&row->tracks[t], end);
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
        release(process);
    for (size_t i = 0; i < row_count(&timeline->rows); i++)
        finish_row(timeline, row_at(&timeline->rows, i));
}

void timeline_free(run_timeline *timeline) {
    analysis_free(timeline->analysis);
    rows_free(&timeline->rows);
    traffic_free(&timeline->traffic);
    traffic_free(&timeline->frames);
    rk__table_clear(&timeline->span_names);
    rk__vector_free(&timeline->touched);
}
