/* trace.c: the verb that writes the trace-event JSON that Perfetto reads.
 *
 * Each PE is two groups of tracks: its schedulers, and its processes. Slices on a track must nest.
 * So a process's states, which never overlap, share a track only with slices of no length, and its
 * spans, which may cross its states, have a track of their own. Every slice is written whole, when
 * it ends, and a flow only when both its ends are known.
 */
#include "analysis/analysis.h"
#include "command.h"
#include "fields.h"
#include "support.h"
#include "text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MAX_SPAN_DEPTH = 256,
    MAX_IN_FLIGHT = 1 << 21,
    OTHERS = 1, /* the number of the track for events that have no other */
    FIRST_OWN = 2,
    REFUSED = 1,        /* in place of the address of a track */
    OWN_LANES = 100000, /* of all groups together */
    MAX_TRACKS = (OWN_LANES - FIRST_OWN) / 2,
    LANES_PER_GROUP = 4096, /* for schedulers */
    LONG_QUEUE = 16         /* a shorter one is not worth a graph */
};

/* The format's process and thread. */
typedef struct {
    uint32_t group, number;
} lane;

typedef struct {
    log_string name;
    int64_t began;
} open_span;

/* Of a process, or of a thread that marks spans without one. Spans go on the next number. */
typedef struct {
    lane lane;
    rk__vector spans; /* of open_span */
    uint64_t too_deep;
    uint64_t queue_shown;
    bool has_spans;
} track;

typedef struct {
    log_pid pid;
    log_string label;
    int64_t began;
} open_run;

typedef struct {
    lane lane;
    int64_t time;
} departure;

typedef struct {
    output *out;
    const log_reader *reader;
    uint64_t tracks, track_limit, untracked, flows;
    int64_t now;
    uint32_t node; /* of the present event */
    bool has_items, wants_allocations;
    rk__table runs;          /* from node and scheduler, to open_run * */
    rk__table thread_tracks; /* from node and thread, to track * */
    rk__table in_flight;     /* from a message's number, or a transfer, to departure * */
} tracer;

static lane scheduler_lane(uint32_t node, uint32_t scheduler) {
    return (lane){2 * node + 1, scheduler};
}

static lane process_lane(uint32_t node, uint32_t number) {
    return (lane){2 * node + 2, number};
}

/* Perfetto needs thread ids that are unique across groups, in 32 bits. */
static uint64_t thread_id(lane where) {
    bool is_own = where.group % 2 == 0 && where.number >= FIRST_OWN;
    return where.number + (is_own ? 0 : OWN_LANES + (uint64_t)where.group * LANES_PER_GROUP);
}

/* Leaves the object open. */
static void begin_item(tracer *t, const char *phase, lane where, int64_t time, const char *name) {
    put_text(t->out, t->has_items ? ",\n{\"ph\":\"" : "{\"ph\":\"");
    t->has_items = true;
    put_text(t->out, phase);
    put_text(t->out, "\",\"pid\":");
    put_unsigned(t->out, where.group);
    put_text(t->out, ",\"tid\":");
    put_unsigned(t->out, thread_id(where));
    put_text(t->out, ",\"cat\":\"rookery\",\"ts\":");
    put_fixed(t->out, (uint64_t)time, 3);
    put_text(t->out, ",\"name\":");
    put_json_string(t->out, name);
}

static void begin_slice(tracer *t, lane where, int64_t from, int64_t to, const char *name) {
    begin_item(t, "X", where, from, name);
    put_text(t->out, ",\"dur\":");
    put_fixed(t->out, (uint64_t)(to - from), 3);
}

static void put_slice(tracer *t, lane where, int64_t from, int64_t to, const char *name) {
    begin_slice(t, where, from, to, name);
    put_char(t->out, '}');
}

static void end_with_fields(tracer *t, const log_event *event) {
    put_text(t->out, ",\"args\":{");
    put_json_fields(t->out, t->reader, event, true);
    put_text(t->out, "}}");
}

static void put_counter(tracer *t, uint32_t group, const char *name, double value) {
    begin_item(t, "C", (lane){group, OTHERS}, t->now, name);
    put_text(t->out, ",\"args\":{\"value\":");
    put_json_real(t->out, isfinite(value) ? value : 0);
    put_text(t->out, "}}");
}

static void put_name(tracer *t, const char *of_what, lane where, const char *name) {
    begin_item(t, "M", where, 0, of_what);
    put_text(t->out, ",\"args\":{\"name\":");
    put_json_string(t->out, name);
    put_text(t->out, "}}");
}

typedef struct {
    char text[1200];
} title;

static title title_of(const tracer *t, const process_info *process, const char *suffix) {
    const char *label = reader_string(t->reader, process->label);
    title result;
    (void)snprintf(result.text, sizeof result.text, "%s%s%s%s", strlen(label) < 1024 ? label : "",
                   *label ? " " : "", show_pid(process->pid).text, suffix);
    return result;
}

/* A process of an Erlang node, or of a PE with no log, is a guest of the PE that first names it. */
static uint32_t host_of(const tracer *t, uint32_t node) {
    return reader_log_of(t->reader, node) != NO_LOG ? node : t->node;
}

/* `*slot` holds the track, or REFUSED, or at first zero. Null if there are too many. */
static track *track_in(tracer *t, uint64_t *slot, uint32_t node) {
    if (*slot == 0 && t->tracks == t->track_limit) {
        t->untracked++;
        *slot = REFUSED;
    } else if (*slot == 0) {
        track *added = allocate(sizeof *added);
        added->lane = process_lane(host_of(t, node), FIRST_OWN + 2 * (uint32_t)t->tracks++);
        *slot = (uintptr_t)added;
    }
    return *slot == REFUSED ? NULL : (track *)*slot;
}

static track *track_of(tracer *t, process_info *process) {
    return track_in(t, &process->user, pid_node(process->pid));
}

static lane span_lane(const track *own) {
    return (lane){own->lane.group, own->lane.number + 1};
}

static void end_spans(tracer *t, track *own, size_t keep) {
    while (VECTOR_COUNT(&own->spans, open_span) > keep) {
        const open_span *span = rk__vector_pop(&own->spans, sizeof *span);
        put_slice(t, span_lane(own), span->began, t->now, reader_string(t->reader, span->name));
        own->has_spans = true;
    }
}

/* An end closes the spans inside its own too, and without a beginning it is dropped. */
static void on_span_event(tracer *t, const log_event *event, track *own) {
    size_t depth = VECTOR_COUNT(&own->spans, open_span);
    log_string name = (log_string)event->user.name;
    if (event->type->code == RK_EVENT_user_begin && depth == MAX_SPAN_DEPTH) {
        own->too_deep++;
    } else if (event->type->code == RK_EVENT_user_begin) {
        *VECTOR_PUSH(&own->spans, open_span) = (open_span){name, t->now};
    } else if (own->too_deep > 0) {
        own->too_deep--;
    } else {
        while (depth > 0 && VECTOR_ITEMS(&own->spans, open_span)[depth - 1].name != name)
            depth--;
        if (depth > 0)
            end_spans(t, own, depth - 1);
    }
}

static void finish_track(tracer *t, track *own, const char *span_title) {
    end_spans(t, own, 0);
    if (own->has_spans)
        put_name(t, "thread_name", span_lane(own), span_title);
    rk__vector_free(&own->spans);
    free(own);
}

static void on_retire(void *context, process_info *process) {
    tracer *t = context;
    if (process->user <= REFUSED)
        return;
    track *own = track_of(t, process);
    put_name(t, "thread_name", own->lane, title_of(t, process, "").text);
    finish_track(t, own, title_of(t, process, " spans").text);
}

static void on_state(void *context, process_info *process, int64_t from, int64_t to) {
    tracer *t = context;
    const track *own = process->state == STATE_UNKNOWN ? NULL : track_of(t, process);
    char blocked[MAX_NAME + sizeof "blocked: "] = "blocked: ";
    if (!own)
        return;
    if (process->state == STATE_BLOCKED)
        strncat(blocked, reader_enum(t->reader, process->cause), MAX_NAME);
    put_slice(t, own->lane, from, to,
              process->state == STATE_BLOCKED ? blocked : state_name(process->state));
}

static void end_run(tracer *t, uint64_t key, open_run *run) {
    if (!run || !run->pid)
        return;
    begin_slice(t, scheduler_lane((uint32_t)(key >> 32) - 1, (uint32_t)key), run->began, t->now,
                run->label ? reader_string(t->reader, run->label) : show_pid(run->pid).text);
    put_text(t->out, ",\"args\":{\"pid\":\"");
    put_pid(t->out, run->pid);
    put_text(t->out, "\"}}");
    run->pid = 0;
}

/* Ends the slice on one scheduler's track, if it is that of `pid`. */
static void end_run_of(tracer *t, uint32_t node, uint32_t scheduler, log_pid pid) {
    uint64_t key = pair_key(node, scheduler);
    open_run *run = (open_run *)table_get(&t->runs, key);
    if (run && run->pid == pid)
        end_run(t, key, run);
}

static void end_all_runs(tracer *t) {
    for (rk__entry *entry = NULL; (entry = rk__table_next(&t->runs, entry));)
        end_run(t, entry->key, (open_run *)entry->value);
}

static void begin_run(tracer *t, const log_event *event, const process_info *process) {
    uint64_t key = pair_key(event->node, process->scheduler), *slot = table_slot(&t->runs, key);
    if (*slot == 0) {
        char name[32];
        (void)snprintf(name, sizeof name, "scheduler %u", process->scheduler);
        put_name(t, "thread_name", scheduler_lane(event->node, process->scheduler), name);
        *slot = (uintptr_t)allocate(sizeof(open_run));
    }
    end_run(t, key, (open_run *)*slot);
    *(open_run *)*slot = (open_run){process->pid, process->label, t->now};
}

static void free_values(rk__table *table) {
    for (rk__entry *entry = NULL; (entry = rk__table_next(table, entry));)
        free((void *)entry->value);
    rk__table_clear(table);
}

/* `id` is zero if no arrow can start here. */
static void on_send(tracer *t, const log_event *event, lane where, const char *name, uint64_t id) {
    begin_slice(t, where, t->now, t->now, name);
    end_with_fields(t, event);
    if (id == 0)
        return;
    if (t->in_flight.count >= MAX_IN_FLIGHT)
        free_values(&t->in_flight); /* most are messages that nobody will receive */
    uint64_t *slot = table_slot(&t->in_flight, id);
    if (*slot == 0)
        *slot = (uintptr_t)allocate(sizeof(departure));
    *(departure *)*slot = (departure){where, t->now};
}

/* Viewers join the two ends by id, category and name together. Chrome's binds each end to a slice
 * of the same category that starts at its time. */
static void put_flow_end(tracer *t, const char *phase, lane where, int64_t time) {
    begin_item(t, phase, where, time, "message");
    put_text(t->out, ",\"bp\":\"e\",\"id\":");
    put_unsigned(t->out, t->flows);
    put_char(t->out, '}');
}

static void on_receive(tracer *t, const log_event *event, lane where, const char *name,
                       uint64_t id) {
    rk__entry *entry = id ? rk__table_find(&t->in_flight, id) : NULL;
    departure *sent = entry ? (departure *)entry->value : NULL;
    int64_t time = t->now + (sent && sent->time == t->now); /* Chrome drops an arrow of no length */
    begin_slice(t, where, time, time, name);
    end_with_fields(t, event);
    if (!sent)
        return;
    t->flows++;
    put_flow_end(t, "s", sent->lane, sent->time);
    put_flow_end(t, "f", where, time);
    free(sent);
    rk__table_remove(&t->in_flight, entry);
}

/* A point for each change of a quarter is enough to see a queue's shape. */
static void plot_queue(tracer *t, process_info *process) {
    track *own = process ? track_of(t, process) : NULL;
    if (!own)
        return;
    uint64_t length =
                 process->queue < LONG_QUEUE || process->state == STATE_EXITED ? 0 : process->queue,
             shown_before = own->queue_shown;
    if (length > shown_before + shown_before / 4 || length < shown_before - shown_before / 4) {
        put_counter(t, own->lane.group, title_of(t, process, " queue").text, (double)length);
        own->queue_shown = length;
    }
}

static void put_instant(tracer *t, const log_event *event, lane where, const char *name) {
    begin_item(t, "i", where, t->now, name);
    put_text(t->out, ",\"s\":\"t\"");
    end_with_fields(t, event);
}

static void on_scheduler_event(tracer *t, const log_event *event, const process_info *process) {
    unsigned code = event->type->code;
    uint32_t number = (uint32_t)event->scheduler % LANES_PER_GROUP;
    if (code == RK_EVENT_schedule_run && process && process->scheduler != NO_SCHEDULER)
        begin_run(t, event, process);
    else if (code == RK_EVENT_schedule_block && process)
        end_run_of(t, event->node, process->scheduler, process->pid);
    else if (code == RK_EVENT_schedule_hand_off)
        end_run_of(t, event->node, number, event->schedule_hand_off.pid);
    if (code == RK_EVENT_schedule_hand_off || code == RK_EVENT_schedule_steal)
        put_instant(t, event, scheduler_lane(event->node, number), event->type->name);
}

static void on_user_event(tracer *t, const log_event *event, track *own, lane where) {
    const char *name = reader_string(t->reader, (log_string)event->user.name);
    if (event->type->code == RK_EVENT_user_counter) {
        put_counter(t, where.group, name, event->user.value);
    } else if (event->type->code == RK_EVENT_user_instant) {
        put_instant(t, event, where, name);
    } else {
        if (!event->pid)
            own = track_in(t, table_slot(&t->thread_tracks, pair_key(event->node, event->thread)),
                           event->node);
        if (own)
            on_span_event(t, event, own);
    }
}

static void on_event(tracer *t, const log_event *event, run_analysis *analysis) {
    process_info *process = analysis_add(analysis, event);
    unsigned code = event->type->code;
    if (event->type->kind_mask == RK_KIND_schedule && code != 0) {
        on_scheduler_event(t, event, process);
        return;
    }
    if (code == RK_EVENT_snapshot_process || code == RK_EVENT_snapshot_sample ||
        code == RK_EVENT_gc_begin || code == RK_EVENT_gc_slice_begin ||
        code == RK_EVENT_process_label || (code == RK_EVENT_object_alloc && !t->wants_allocations))
        return;
    if (code == RK_EVENT_runtime_lost ||
        (code == RK_EVENT_runtime_mask && !(event->runtime_mask.mask & RK_KIND_schedule)))
        end_all_runs(t);
    track *own = process ? track_of(t, process) : NULL;
    lane where = own ? own->lane : process_lane(event->node, OTHERS);
    if (event->type->kind_mask == RK_KIND_user && code != 0) {
        on_user_event(t, event, own, where);
    } else if (code == RK_EVENT_signal_send) {
        on_send(t, event, where, "send", event->signal_send.id);
        plot_queue(t, analysis_process(analysis, event->signal_send.receiver));
    } else if (code == RK_EVENT_signal_receive) {
        on_receive(t, event, where, "receive", event->signal_receive.id);
        plot_queue(t, process);
    } else if (code == RK_EVENT_signal_put) {
        on_send(t, event, where, "put", event->transfer);
    } else if (code == RK_EVENT_signal_take) {
        on_receive(t, event, where, "take", event->transfer);
    } else {
        put_instant(t, event, where, event->type->name);
        if ((code == RK_EVENT_gc_end || code == RK_EVENT_gc_slice_end) && own)
            put_counter(t, own->lane.group, title_of(t, process, " heap").text,
                        (double)process->heap);
    }
}

static void name_groups(tracer *t) {
    for (size_t i = 0; i < reader_log_count(t->reader); i++) {
        uint32_t node = reader_log(t->reader, i)->node, pe = reader_log(t->reader, i)->pe;
        char name[48];
        (void)snprintf(name, sizeof name, "PE %u schedulers", pe);
        put_name(t, "process_name", scheduler_lane(node, 0), name);
        (void)snprintf(name, sizeof name, "PE %u processes", pe);
        put_name(t, "process_name", process_lane(node, 0), name);
        put_name(t, "thread_name", process_lane(node, OTHERS), "runtime and others");
    }
}

static void finish(tracer *t, run_analysis *analysis) {
    t->now = analysis_summarize(analysis)->end;
    end_all_runs(t);
    process_info *process;
    for (size_t cursor = 0; (process = analysis_next_process(analysis, &cursor));)
        on_retire(t, process);
    for (rk__entry *entry = NULL; (entry = rk__table_next(&t->thread_tracks, entry));)
        if (entry->value > REFUSED)
            finish_track(t, (track *)entry->value, "spans of a thread");
    rk__table_clear(&t->thread_tracks);
    free_values(&t->runs);
    free_values(&t->in_flight);
}

static int run(const command_line *command) {
    uint64_t max_size = command_number(command, "max-size", 200 << 20);
    tracer t = {.track_limit = rk__min(command_number(command, "tracks", 2000), MAX_TRACKS),
                .wants_allocations = command->filter.kinds.used > 0};
    log_reader *reader = reader_open(command->operands, command->operand_count, &command->filter);
    run_analysis *analysis = analysis_new(reader, &(span_observer){&t, on_state, on_retire});
    reader_number_messages(reader);
    t.reader = reader;
    t.out = output_open(command->output);
    put_text(t.out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n");
    name_groups(&t);
    for (const log_event *event; (event = reader_next(reader));) {
        if (t.out->flushed + (uint64_t)(t.out->at - t.out->buffer) > max_size) {
            warning(
                "the trace stops at %.6fs, since viewers fail on files much past %s; choose a part "
                "with --from, --to, --pid or --kind, or raise --max-size",
                (double)t.now / 1e9, show_bytes((double)max_size).text);
            break;
        }
        t.now = event->time;
        t.node = event->node;
        on_event(&t, event, analysis);
    }
    finish(&t, analysis);
    put_text(t.out, "\n]}\n");
    output_close(t.out);
    if (t.untracked > 0)
        warning(
            "%s processes have no track of their own; choose some with --pid, or raise --tracks",
            show_count(t.untracked).text);
    analysis_free(analysis);
    reader_close(reader);
    return EXIT_SUCCESS;
}

const command_verb trace_verb = {
    .name = "trace",
    .operands = "LOG... OUT.json",
    .summary = "Writes trace-event JSON for Perfetto, with an arrow for each message",
    .details = "Open the result at ui.perfetto.dev. Allocations are left out unless --kind asks\n"
               "for them.\n",
    .example = "  rookery trace --from 1s --to 1.2s rookery.rklog trace.json\n",
    .options = {{"max-size", "SIZE", "stop once the file is this large; default 200M"},
                {"tracks", "N", "give at most N processes a track; default 2000"}},
    .reads_logs = true,
    .writes_output = true,
    .run = run,
};
