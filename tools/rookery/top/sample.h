/* sample.h: what each process and label did between two looks at a running program. */
#ifndef TOOL_TOP_SAMPLE_H
#define TOOL_TOP_SAMPLE_H

#include "analysis/findings.h"
#include "util/table.h"

typedef enum {
    /* Amounts, which are shown per second. */
    MEASURE_BUSY,
    MEASURE_RUNNABLE,
    MEASURE_COLLECTING,
    MEASURE_RUNS,
    MEASURE_RECEIVED,
    MEASURE_SENT,
    MEASURE_REDUCTIONS,
    AMOUNT_COUNT,
    /* Levels. */
    MEASURE_QUEUE = AMOUNT_COUNT,
    MEASURE_HEAP,
    MEASURE_ALIVE,
    MEASURE_COUNT
} measure_name;

/* A process, or with no pid all those of a label. */
typedef struct {
    log_pid pid;
    const char *label, *state; /* printable; they last as long as the reader */
    double value[MEASURE_COUNT];
} sample_line;

typedef struct {
    uint32_t node, number;
    double load; /* from 0 to 1 */
} scheduler_load;

typedef struct {
    log_reader *reader;
    run_analysis *analysis;

    const run_summary *summary;
    double events_per_second;
    uint64_t snapshots;  /* whole ones, so far */
    int64_t snapshot_at; /* when the last of them ended */
    sample_line whole;
    rk__vector processes, labels; /* of sample_line; only processes that are alive */
    rk__vector schedulers;        /* of scheduler_load */
    finding findings[MAX_FINDINGS];
    size_t finding_count;

    /* The totals at the last look. A process's place in `past` is its `user`, less one. */
    int64_t time;
    double seconds; /* from the look before that one */
    uint64_t events;
    rk__vector past, vacant_places;
    rk__vector by_label; /* of sample_line, by log_string: the amounts since then */
    rk__table scheduler_busy;
    rk__table scheduler_sampled; /* the time that samples have found each at work, since then */
    double brief_seconds;        /* the same, for processes that ended before they could be named */
} live_sample;

/* The sample must not move. */
void sample_init(live_sample *sample, log_reader *reader);

/* Takes the reader's current event. */
void sample_add(live_sample *sample, const log_event *event);

/* Renews the summary and the findings; and the lines, if asked and the log has advanced. */
void sample_update(live_sample *sample, bool with_rates);

void sample_free(live_sample *sample);

#endif
