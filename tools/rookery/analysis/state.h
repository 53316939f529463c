/* state.h: what an analysis holds. analysis.c fills it from events, and summary.c reads it out. */
#ifndef TOOL_ANALYSIS_STATE_H
#define TOOL_ANALYSIS_STATE_H

#include "analysis/ranking.h"

enum {
    PROCESSES_PER_BLOCK = 256,
    MAX_SCHEDULERS = 4096
};

/* How much work there has been for the schedulers of one node. */
typedef struct {
    uint64_t active; /* processes that run, collect or could run, now */
    uint32_t schedulers;
    int64_t counted_to;
    double demand;
} node_load;

struct run_analysis {
    const log_reader *reader;
    span_observer observer;
    run_summary summary;

    rk__vector blocks; /* of process_info *, each to PROCESSES_PER_BLOCK */
    size_t process_count;
    rk__table by_seat; /* to process_info * */
    process_info *latest;

    rk__vector schedulers; /* by node, of rk__vector: by number, of scheduler_info */
    rk__vector loads;      /* by node, of node_load */
    rk__vector meters;     /* of meter_info */
    rk__table meter_index; /* from node and name, to the index plus one */
    rk__vector reasons;    /* by reason, of exit_info */
    uint64_t *event_counts;
    bool stopping[MAX_LOGS];
    bool sees_receives; /* the filter hides none */
    bool saw_schedule;  /* since that kind was last turned off */
    int64_t now;        /* the time of the last event */
    /* Events were last missing between these times, so a run from before the end may be several. */
    int64_t gap_start, gap_end;

    /* The processes that are retired. */
    rk__vector groups; /* by label, of group_info */
    process_ranking ranking;

    /* What the last summary points to. */
    struct {
        process_ranking ranking;
        rk__vector groups, schedulers, reasons;
    } shown;
};

/* Counts the time of `process` up to `now`. */
void count_process_time(run_analysis *analysis, process_info *process, int64_t now);
void count_scheduler_time(scheduler_info *scheduler, int64_t now);
void count_demand(node_load *load, int64_t now);

/* Adds `process` to its group among `groups`, and offers it to `ranking`. */
void tally_process(const process_info *process, rk__vector *groups, process_ranking *ranking);

static inline void raise_to(uint64_t *peak, uint64_t value) {
    *peak = value > *peak ? value : *peak;
}

static inline void lengthen_to(int64_t *longest, int64_t ns) {
    *longest = ns > *longest ? ns : *longest;
}

#endif
