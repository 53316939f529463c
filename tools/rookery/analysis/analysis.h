/* analysis.h: totals for processes, labels and schedulers, from one pass over the events.
 *
 * Memory grows with the processes alive at once, not with the length of the log: one that has
 * ended stays only in its group's totals, and among the leaders if it was one.
 * Times are nanoseconds. What a kind that was off would have shown is zero.
 */
#ifndef TOOL_ANALYSIS_ANALYSIS_H
#define TOOL_ANALYSIS_ANALYSIS_H

#include "log/reader.h"

#define NO_SCHEDULER UINT32_MAX

typedef enum {
    STATE_UNKNOWN, /* no event has told yet */
    STATE_RUNNING,
    STATE_RUNNABLE,
    STATE_BLOCKED,
    STATE_COLLECTING, /* not counted as running too */
    STATE_EXITED,
    STATE_COUNT
} process_state;

typedef struct {
    int64_t time[STATE_COUNT];
    uint64_t runs, sent, sent_bytes, received;
    uint64_t minors, majors, slices, allocated, copied;
    uint64_t queue_peak, heap_peak;
    int64_t longest_run, longest_pause;
    uint64_t stack_stalls;
    uint64_t full_waits; /* for room in a mailbox */
} work_totals;

typedef struct {
    log_pid pid, parent;
    log_string label, exit_reason;
    process_state state;
    uint32_t scheduler;        /* where it runs, or last ran; or NO_SCHEDULER */
    uint64_t cause;            /* why it last left its scheduler, for reader_enum */
    int64_t first_seen, since; /* `since` is when it entered `state` */
    int64_t queue_peak_at;
    uint64_t queue, heap; /* now */
    uint64_t unread;      /* the queue when it ended */
    bool own_thread;      /* it runs on no scheduler, so its long runs hold nobody up */
    bool bounded;         /* a sender has waited for room in its mailbox */
    work_totals totals;
    uint64_t user; /* the caller's own; zero at first */

    uint64_t fetched; /* the queue, as its last receive gave it */
    int64_t counted_to, run_began, pause_began;
    process_state before_pause;
    bool woken;     /* it was made ready while still on its scheduler */
    bool held_back; /* it has waited for room, and not sent since */
} process_info;

/* All the processes that have one label, ended or not. Peaks are those of any one of them. */
typedef struct {
    log_string label;
    uint64_t processes;
    work_totals totals;
} group_info;

typedef struct {
    uint32_t node, number;
    int64_t busy, asleep;
    uint64_t runs, steals, hand_offs;
    log_pid running; /* now */

    int64_t counted_to;
    bool sleeping;
} scheduler_info;

/* The last summary of one meter in one log. */
typedef struct {
    log_string name;
    uint32_t node;
    meter_figures figures;
} meter_info;

/* How often processes ended for one reason, before shutdown began. */
typedef struct {
    log_string reason;
    log_string label; /* of the first */
    uint64_t count;
} exit_info;

enum {
    PAUSE_BUCKETS = 64,
    LEADERS = 256
};

typedef struct {
    int64_t start, end;
    uint32_t kinds; /* those that were on and pass the filter */
    uint64_t events, lost, damaged;
    const uint64_t *event_counts; /* by event_type.index */
    uint64_t processes, alive, alive_peak, spawns, exits;
    work_totals totals;
    double demand; /* the time that schedulers had a process to run, whether they ran it or not */
    uint64_t pauses[PAUSE_BUCKETS]; /* bucket k counts those of 2^k to 2^(k+1) - 1 ns */

    /* The LEADERS processes with the most running and collecting time, as many by messages, and as
     * many each by longest queue, run and pause and by largest heap; the busiest first. */
    const process_info *leaders;
    const group_info *groups;         /* the busiest first */
    const scheduler_info *schedulers; /* by node and number */
    const meter_info *meters;
    const exit_info *reasons; /* the commonest first */
    size_t leader_count, group_count, scheduler_count, meter_count, reason_count;
} run_summary;

static inline int64_t busy_time(const work_totals *totals) {
    return totals->time[STATE_RUNNING] + totals->time[STATE_COLLECTING];
}

/* Either function may be null. */
typedef struct {
    void *context;
    /* `process` was in process->state from `from` to `to`. Each process's spans come in order; a
     * summary cuts the open ones. */
    void (*span)(void *context, process_info *process, int64_t from, int64_t to);
    /* `process` is about to be forgotten. */
    void (*retire)(void *context, process_info *process);
} span_observer;

typedef struct run_analysis run_analysis;

/* `observer` may be null. */
run_analysis *analysis_new(const log_reader *reader, const span_observer *observer);
void analysis_free(run_analysis *analysis);

/* Takes the reader's current event. Returns the process that it is about, or null. A process
 * stays at its address until it is retired, which is when another takes its slot. */
process_info *analysis_add(run_analysis *analysis, const log_event *event);

/* Null if no event has been about `pid`, or it is retired. */
process_info *analysis_process(const run_analysis *analysis, log_pid pid);

/* Visits the processes that are not retired, some of which have exited. `*cursor` starts at zero.
 * Null at the end. */
process_info *analysis_next_process(const run_analysis *analysis, size_t *cursor);

/* Brings all totals up to the time that has been read. The result lasts until the next summary,
 * and more events may be added. Its cost is in proportion to the processes not retired. */
const run_summary *analysis_summarize(run_analysis *analysis);

/* "running", "runnable" and so on. */
const char *state_name(process_state state);

#endif
