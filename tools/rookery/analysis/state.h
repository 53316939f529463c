/* state.h: what an analysis holds. analysis.c fills it from events, and summary.c reads it out. */
#ifndef TOOL_ANALYSIS_STATE_H
#define TOOL_ANALYSIS_STATE_H

#include "analysis/ranking.h"
#include "analysis/store.h"

enum {
    MAX_SCHEDULERS = 4096,
    RECENT_EXITS = 1024
};

/* What is known of the PE of one log. */
typedef struct {
    /* How much work there has been for its schedulers. */
    uint64_t active; /* processes that run, collect or could run, now */
    uint32_t capacity;
    int64_t counted_to;
    double demand;

    rk__vector schedulers; /* by number, of scheduler_info */
    pe_info retired;       /* with the time off schedulers of the others too */
    bool stopping;
    bool saw_schedule; /* since that kind was last turned off */

    uint32_t snapshots;  /* how many have begun */
    uint64_t seen;       /* the processes of the last one, so far */
    rk__table waits;     /* those that the last snapshot found: from a pid to the one it awaits */
    rk__table old_waits; /* the same, of the snapshot before */
    log_pid cycle_start, next_in_cycle; /* of the one that the runtime is logging */
} pe_state;

struct run_analysis {
    const log_reader *reader;
    span_observer observer;
    run_summary summary;

    process_store *processes;

    pe_state *pes;         /* by log */
    rk__vector meters;     /* of meter_info */
    rk__table meter_index; /* from node and name, to the index plus one */
    uint64_t *event_counts;
    bool sees_receives, sees_schedule; /* the filter hides none of those events */
    int64_t now;                       /* the time of the last event */
    /* Events were last missing between these times, so a run from before the end may be several. */
    int64_t gap_start, gap_end;

    /* For ends.c. */
    rk__vector reasons;               /* by reason, of exit_info */
    rk__vector records;               /* of exit_record */
    rk__table record_index;           /* from a pid, to the index plus one */
    rk__table record_counts;          /* from label and reason */
    exit_record recent[RECENT_EXITS]; /* a ring of the last exits, which a restart may refer to */
    rk__vector pe_ends;
    rk__table pe_end_index; /* from a PE plus one, to the index plus one */

    rk__vector cycles; /* of wait_cycle */

    /* The processes that are retired. */
    rk__vector groups; /* by label, of group_info */
    process_ranking ranking;

    /* What the last summary points to. */
    struct {
        process_ranking ranking;
        rk__vector groups, schedulers, pes, reasons, records, deaths;
    } shown;
};

/* Null for a node that has no log. */
static inline pe_state *pe_state_of(const run_analysis *analysis, uint32_t node) {
    size_t log = reader_log_of(analysis->reader, node);
    return log == NO_LOG ? NULL : &analysis->pes[log];
}

/* A damaged field must not overflow a sum. */
static inline int64_t duration_of(uint64_t ns) {
    return (int64_t)rk__min(ns, (uint64_t)1 << 60);
}

static inline bool waits_for_another(const process_info *process) {
    return known_state(process) == STATE_BLOCKED &&
           (process->cause == RK_BLOCK_CALL || process->cause == RK_BLOCK_MAILBOX_FULL);
}

/* analysis.c */

/* Counts the time of `process` up to `now`. */
void count_process_time(run_analysis *analysis, process_info *process, int64_t now);
void count_scheduler_time(scheduler_info *scheduler, int64_t now);
void count_demand(pe_state *pe, int64_t now);

/* Counts its time, and changes its state, unless it has ended. */
void enter_state(run_analysis *analysis, process_info *process, process_state state, int64_t now);
void set_queue(process_info *process, uint64_t length, int64_t now);

/* ends.c */

void note_exit(run_analysis *analysis, const log_event *event, process_info *process);
void note_restart(run_analysis *analysis, const log_event *event, const process_info *process);
void note_pe_end(run_analysis *analysis, const log_event *event);
void summarize_ends(run_analysis *analysis);

/* snapshot.c */

void begin_snapshot(run_analysis *analysis, const log_event *event);
void take_from_snapshot(run_analysis *analysis, const log_event *event, process_info *process);
void note_cycle_member(run_analysis *analysis, const log_event *event, process_info *process);
void end_snapshot(run_analysis *analysis, const log_event *event);

/* summary.c */

/* Adds `process` to the totals of its PE. */
void tally_for_pe(const process_info *process, pe_info *pe);

/* Adds `process` to its group among `groups`, and offers it to `ranking`. */
void tally_process(const process_info *process, rk__vector *groups, process_ranking *ranking);

static inline void raise_to(uint64_t *peak, uint64_t value) {
    *peak = value > *peak ? value : *peak;
}

static inline void lengthen_to(int64_t *longest, int64_t ns) {
    *longest = ns > *longest ? ns : *longest;
}

/* Keeps the longest of some stretches of time, and when that one ended. */
static inline void note_length(int64_t *longest, int64_t *ended, int64_t ns, int64_t now) {
    if (ns > *longest) {
        *longest = ns;
        *ended = now;
    }
}

#endif
