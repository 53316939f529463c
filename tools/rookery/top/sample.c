/* sample.c: turns the analysis's running totals, the snapshots and the samples into rates. */
#include "top/sample.h"

#include "support.h"

#include <math.h>

#define SHORTEST_RATE_NS 5e7 /* two snapshots may come together, when a kind is switched on */

typedef struct {
    double of[AMOUNT_COUNT];
} amount_set;

/* What is kept for each process. */
typedef struct {
    amount_set totals; /* at the last look */
    double sampled;    /* the seconds that samples have found it running, since then */

    /* From its last snapshot, which may be much older than the last look. */
    int64_t seen_at;
    uint64_t reductions, cpu;
    float reduction_rate, cpu_share;
} process_past;

static process_past *past_of(live_sample *sample, process_info *process) {
    if (!process->user) {
        const uint64_t *vacant = rk__vector_pop(&sample->vacant_places, sizeof *vacant);
        process->user = vacant ? *vacant : VECTOR_COUNT(&sample->past, process_past) + 1;
        *VECTOR_AT(&sample->past, process_past, process->user - 1) = (process_past){.seen_at = -1};
    }
    return &VECTOR_ITEMS(&sample->past, process_past)[process->user - 1];
}

/* Whether `schedule` is on there, and gives times that are better than the samples'. */
static bool is_traced(const live_sample *sample, uint32_t node) {
    size_t log = reader_log_of(sample->reader, node);
    return log != NO_LOG && reader_log(sample->reader, log)->mask & RK_KIND_schedule;
}

/* What `process` has done since the last call, which is also added to its label's amounts. */
static amount_set take_amounts(live_sample *sample, process_info *process) {
    const work_totals *totals = &process->totals;
    bool is_timed = is_traced(sample, pid_node(process->pid));
    const amount_set now = {{[MEASURE_BUSY] = (double)busy_time(totals) / 1e9,
                             [MEASURE_RUNNABLE] = (double)totals->time[STATE_RUNNABLE] / 1e9,
                             [MEASURE_COLLECTING] = (double)totals->time[STATE_COLLECTING] / 1e9,
                             [MEASURE_RUNS] = (double)totals->runs,
                             [MEASURE_RECEIVED] = (double)totals->received,
                             [MEASURE_SENT] = (double)totals->sent}};
    process_past *past = past_of(sample, process);
    amount_set done;
    for (size_t i = 0; i < AMOUNT_COUNT; i++)
        done.of[i] = now.of[i] - past->totals.of[i];
    double seconds = process->state == STATE_EXITED ? 0 : sample->seconds;
    done.of[MEASURE_REDUCTIONS] = past->reduction_rate * seconds;
    if (!is_timed)
        done.of[MEASURE_BUSY] = past->sampled + past->cpu_share * seconds;
    sample_line *of_label = VECTOR_AT(&sample->by_label, sample_line, process->label);
    for (size_t i = 0; i < AMOUNT_COUNT; i++)
        of_label->value[i] += done.of[i];
    past->totals = now;
    past->sampled = 0;
    return done;
}

static void retire(void *context, process_info *process) {
    live_sample *sample = context;
    take_amounts(sample, process);
    *VECTOR_PUSH(&sample->vacant_places, uint64_t) = process->user;
}

void sample_init(live_sample *sample, log_reader *reader) {
    *sample = (live_sample){.reader = reader};
    sample->analysis = analysis_new(reader, &(span_observer){.context = sample, .retire = retire});
}

static void note_seen(live_sample *sample, const log_event *event, process_info *process) {
    process_past *past = past_of(sample, process);
    uint64_t reductions = event->snapshot_process.reductions, cpu = event->snapshot_process.cpu;
    double ns = (double)(event->time - past->seen_at);
    if (past->seen_at >= 0 && ns < SHORTEST_RATE_NS)
        return;
    if (past->seen_at >= 0 && reductions >= past->reductions)
        past->reduction_rate = (float)((double)(reductions - past->reductions) * 1e9 / ns);
    if (past->seen_at >= 0 && past->cpu > 0 && cpu >= past->cpu)
        past->cpu_share = (float)((double)(cpu - past->cpu) / ns);
    past->seen_at = event->time;
    past->reductions = reductions;
    past->cpu = cpu;
}

/* A process that no snapshot has shown yet counts only for its label. */
static void note_running(live_sample *sample, const log_event *event) {
    if (is_traced(sample, event->node))
        return;
    double seconds = (double)event->snapshot_sample.ns / 1e9;
    log_string label = (log_string)event->snapshot_sample.label;
    process_info *process = analysis_process(sample->analysis, event->pid);
    if (process)
        past_of(sample, process)->sampled += seconds;
    else if (label)
        VECTOR_AT(&sample->by_label, sample_line, label)->value[MEASURE_BUSY] += seconds;
    else
        sample->brief_seconds += seconds;
    uint64_t key = pair_key(event->node, (uint32_t)event->snapshot_sample.scheduler);
    *table_slot(&sample->scheduler_sampled, key) += event->snapshot_sample.ns;
}

void sample_add(live_sample *sample, const log_event *event) {
    process_info *process = analysis_add(sample->analysis, event);
    if (event->type->code == RK_EVENT_snapshot_process && process) {
        note_seen(sample, event, process);
    } else if (event->type->code == RK_EVENT_snapshot_sample) {
        note_running(sample, event);
    } else if (event->type->code == RK_EVENT_snapshot_end) {
        sample->snapshots++;
        sample->snapshot_at = event->time;
    }
}

/* Whether a process is of a PE that is being watched, and has not ended before the others. */
static bool is_in_sight(const live_sample *sample, log_pid pid) {
    size_t log = reader_log_of(sample->reader, pid_node(pid));
    return log != NO_LOG &&
           (!reader_log(sample->reader, log)->ended || reader_ended(sample->reader));
}

static const char *describe_state(const log_reader *reader, const process_info *process) {
    process_state state = known_state(process);
    if (state == STATE_BLOCKED)
        return reader_enum(reader, process->cause);
    return state == STATE_UNKNOWN ? "?" : state_name(state);
}

static void sample_processes(live_sample *sample, double per_second) {
    sample->processes.used = 0;
    process_info *process;
    for (size_t cursor = 0; (process = analysis_next_process(sample->analysis, &cursor));) {
        amount_set done = take_amounts(sample, process);
        if (process->state == STATE_EXITED || !is_in_sight(sample, process->pid))
            continue;
        sample_line *line = VECTOR_PUSH(&sample->processes, sample_line);
        *line = (sample_line){process->pid,
                              reader_printable(sample->reader, process->label),
                              describe_state(sample->reader, process),
                              {[MEASURE_QUEUE] = (double)process->queue,
                               [MEASURE_HEAP] = (double)process->heap,
                               [MEASURE_ALIVE] = 1}};
        for (size_t i = 0; i < AMOUNT_COUNT; i++)
            line->value[i] = done.of[i] * per_second;
        for (size_t i = AMOUNT_COUNT; i < MEASURE_COUNT; i++)
            VECTOR_ITEMS(&sample->by_label, sample_line)[process->label].value[i] += line->value[i];
    }
}

static void sample_labels(live_sample *sample, double per_second) {
    sample->labels.used = 0;
    sample->whole = (sample_line){0};
    for (log_string label = 0; label < VECTOR_COUNT(&sample->by_label, sample_line); label++) {
        sample_line line = VECTOR_ITEMS(&sample->by_label, sample_line)[label];
        bool active = false;
        for (size_t i = 0; i < MEASURE_COUNT; i++) {
            line.value[i] *= i < AMOUNT_COUNT ? per_second : 1;
            sample->whole.value[i] += line.value[i];
            active |= line.value[i] > 0;
        }
        line.label = label ? reader_printable(sample->reader, label) : "(no label)";
        line.state = "";
        if (active)
            *VECTOR_PUSH(&sample->labels, sample_line) = line;
    }
    rk__vector_free(&sample->by_label);
    if (sample->brief_seconds > 0)
        *VECTOR_PUSH(&sample->labels, sample_line) = (sample_line){
            0, "(brief processes)", "", {[MEASURE_BUSY] = sample->brief_seconds * per_second}};
    sample->brief_seconds = 0;
}

static void sample_schedulers(live_sample *sample, double per_second) {
    sample->schedulers.used = 0;
    for (size_t i = 0; i < sample->summary->scheduler_count; i++) {
        const scheduler_info *scheduler = &sample->summary->schedulers[i];
        uint64_t key = pair_key(scheduler->node, scheduler->number);
        uint64_t *before = table_slot(&sample->scheduler_busy, key);
        uint64_t busy = (uint64_t)(scheduler->busy + scheduler->handed_off);
        double seconds =
            (double)(busy - *before + table_get(&sample->scheduler_sampled, key)) / 1e9;
        *VECTOR_PUSH(&sample->schedulers, scheduler_load) =
            (scheduler_load){scheduler->node, scheduler->number, fmin(seconds * per_second, 1)};
        *before = busy;
    }
    rk__table_clear(&sample->scheduler_sampled);
}

void sample_update(live_sample *sample, bool with_rates) {
    const run_summary *summary = sample->summary = analysis_summarize(sample->analysis);
    sample->finding_count = find_findings(sample->reader, summary, sample->findings);
    int64_t elapsed = summary->end - (sample->time ? sample->time : summary->start);
    if (elapsed <= 0 || !with_rates)
        return;
    double per_second = 1e9 / (double)elapsed;
    sample->seconds = (double)elapsed / 1e9;
    sample->events_per_second = (double)(summary->events - sample->events) * per_second;
    sample_processes(sample, per_second);
    sample_labels(sample, per_second);
    sample_schedulers(sample, per_second);
    sample->time = summary->end;
    sample->events = summary->events;
}

void sample_free(live_sample *sample) {
    analysis_free(sample->analysis);
    rk__vector *vectors[] = {&sample->processes, &sample->labels,        &sample->schedulers,
                             &sample->past,      &sample->vacant_places, &sample->by_label};
    for (size_t i = 0; i < RK_COUNT_OF(vectors); i++)
        rk__vector_free(vectors[i]);
    rk__table_clear(&sample->scheduler_busy);
    rk__table_clear(&sample->scheduler_sampled);
}
