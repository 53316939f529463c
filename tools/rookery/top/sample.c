/* sample.c: turns the analysis's running totals into rates. */
#include "top/sample.h"

#include "support.h"

typedef struct {
    double of[AMOUNT_COUNT];
} amount_set;

static amount_set *past_of(live_sample *sample, process_info *process) {
    if (!process->user) {
        const uint64_t *vacant = rk__vector_pop(&sample->vacant_places, sizeof *vacant);
        process->user = vacant ? *vacant : VECTOR_COUNT(&sample->past, amount_set) + 1;
        *VECTOR_AT(&sample->past, amount_set, process->user - 1) = (amount_set){{0}};
    }
    return &VECTOR_ITEMS(&sample->past, amount_set)[process->user - 1];
}

/* What `process` has done since the last call, which is also added to its label's amounts. */
static amount_set take_amounts(live_sample *sample, process_info *process) {
    const work_totals *totals = &process->totals;
    const amount_set now = {{[MEASURE_BUSY] = (double)busy_time(totals) / 1e9,
                             [MEASURE_RUNNABLE] = (double)totals->time[STATE_RUNNABLE] / 1e9,
                             [MEASURE_COLLECTING] = (double)totals->time[STATE_COLLECTING] / 1e9,
                             [MEASURE_RUNS] = (double)totals->runs,
                             [MEASURE_RECEIVED] = (double)totals->received,
                             [MEASURE_SENT] = (double)totals->sent}};
    amount_set *past = past_of(sample, process), done;
    sample_line *of_label = VECTOR_AT(&sample->by_label, sample_line, process->label);
    for (size_t i = 0; i < AMOUNT_COUNT; i++)
        of_label->value[i] += done.of[i] = now.of[i] - past->of[i];
    *past = now;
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

static const char *describe_state(const log_reader *reader, const process_info *process) {
    if (process->state == STATE_BLOCKED)
        return reader_enum(reader, process->cause);
    return process->state == STATE_UNKNOWN ? "?" : state_name(process->state);
}

static void sample_processes(live_sample *sample, double per_second) {
    sample->processes.used = 0;
    process_info *process;
    for (size_t cursor = 0; (process = analysis_next_process(sample->analysis, &cursor));) {
        amount_set done = take_amounts(sample, process);
        if (process->state == STATE_EXITED)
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
}

static void sample_schedulers(live_sample *sample, double per_second) {
    sample->schedulers.used = 0;
    for (size_t i = 0; i < sample->summary->scheduler_count; i++) {
        const scheduler_info *scheduler = &sample->summary->schedulers[i];
        uint64_t key = pair_key(scheduler->node, scheduler->number);
        uint64_t *before = table_slot(&sample->scheduler_busy, key);
        double seconds = (double)(scheduler->busy - (int64_t)*before) / 1e9;
        *VECTOR_PUSH(&sample->schedulers, scheduler_load) =
            (scheduler_load){scheduler->node, scheduler->number, seconds * per_second};
        *before = (uint64_t)scheduler->busy;
    }
}

void sample_update(live_sample *sample, bool with_rates) {
    const run_summary *summary = sample->summary = analysis_summarize(sample->analysis);
    sample->finding_count = find_findings(sample->reader, summary, sample->findings);
    int64_t elapsed = summary->end - (sample->time ? sample->time : summary->start);
    if (elapsed <= 0 || !with_rates)
        return;
    double per_second = 1e9 / (double)elapsed;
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
}
