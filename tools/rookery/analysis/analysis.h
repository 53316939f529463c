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
#define NOT_RUNNING INT64_MIN /* in `run_began` */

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
    int64_t longest_wait; /* for a reply, or for room in a mailbox */
    uint32_t stack_stalls;
    uint32_t failures;   /* abnormal exits */
    uint64_t full_waits; /* for room in a mailbox */
} work_totals;

typedef struct {
    log_pid pid;
    log_string label, exit_reason;
    log_string host;    /* in a simulated run */
    uint32_t scheduler; /* where it runs, or last ran; or NO_SCHEDULER */
    uint32_t cause;     /* why it last left its scheduler, for reader_enum */
    uint8_t state;      /* a process_state */
    uint8_t seen;       /* while that is unknown: the process_state in the last snapshot */
    uint8_t before_pause;
    bool own_thread : 1;  /* it runs on no scheduler, so its long runs hold nobody up */
    bool handed_off : 1;  /* it runs on, though its scheduler has passed to another thread */
    bool bounded : 1;     /* a sender has waited for room in its mailbox */
    bool at_shutdown : 1; /* shutdown is what ended it */
    bool woken : 1;       /* it was made ready while still on its scheduler */
    bool held_back : 1;   /* it has waited for room, and not sent since */
    bool traced : 1;      /* its state comes from an event, and not from a snapshot */
    bool mid_batch : 1;   /* a snapshot has set `queue`, so `fetched` is not known */
    int64_t since;        /* when it entered `state` */
    uint64_t queue, heap; /* now; or, once it has ended, its last queue and no heap */
    work_totals totals;
    /* When its longest queue was reached, and when its longest run, pause and wait ended. */
    int64_t queue_peak_at, longest_run_at, longest_pause_at, longest_wait_at;
    union { /* the caller's own; zero at first */
        uint64_t user;
        unsigned char user_bytes[40];
    };

    uint32_t fetched;  /* the queue, as its last receive gave it */
    uint32_t snapshot; /* how many its log had begun, when an event was last about it */
    int64_t counted_to, run_began;
} process_info;

/* What a process is doing, by its events or else by the last snapshot. */
static inline process_state known_state(const process_info *process) {
    return (process_state)(process->state == STATE_UNKNOWN ? process->seen : process->state);
}

/* All the processes that have one label, ended or not. Peaks are those of any one of them. */
typedef struct {
    log_string label;
    uint64_t processes;
    work_totals totals;
} group_info;

typedef struct {
    uint32_t node, number;
    int64_t busy, asleep;
    int64_t handed_off; /* the time that processes ran on after a hand-off from it */
    uint64_t runs, steals, hand_offs;
    log_pid running; /* now */

    int64_t counted_to;
    bool sleeping;
} scheduler_info;

/* All the processes of one log's PE. */
typedef struct {
    size_t log;
    uint64_t processes;
    work_totals totals;
    int64_t off_schedulers; /* the part of their busy time that was on other threads */
} pe_info;

/* The last summary of one meter in one log. */
typedef struct {
    log_string name;
    uint32_t node;
    meter_figures figures;
} meter_info;

/* How often processes ended abnormally for one reason. */
typedef struct {
    log_string reason;
    log_string label; /* of the first */
    uint64_t count;
} exit_info;

/* A process that ended abnormally, or that a supervisor replaced. */
typedef struct {
    log_pid pid, replacement; /* zero if it has none */
    log_string label, reason, host;
    int64_t time, replaced_at;
    bool failed;
} exit_record;

/* A PE that ended, or was lost to the others, though nobody had asked for that. */
typedef struct {
    uint32_t pe;
    int64_t time;
    int64_t status;   /* its exit status, if it exited */
    uint64_t signal;  /* that ended it, if one did */
    log_string cause; /* as the other PEs had it */
    bool is_inferred; /* only its own log tells of it, by stopping short */
} pe_death;

enum {
    CYCLE_NAMED = 6
};

/* Processes that each wait for the next: for its reply, or for room in its mailbox. */
typedef struct {
    size_t length;
    int64_t from, to; /* when all of them were waiting */
    struct {
        log_pid pid;
        log_string label;
        uint32_t cause;     /* of its wait, if that is known */
    } members[CYCLE_NAMED]; /* the first of them, from the lowest pid on */
} wait_cycle;

enum {
    MOST_CYCLES = 64,
    MOST_EXIT_RECORDS = 2000,
    RECORDS_PER_REASON = 200, /* and label, so that a flood of one kind hides no other */
    PAUSE_BUCKETS = 64,
    LEADERS = 256
};

typedef struct {
    int64_t start, end;
    uint32_t kinds; /* those that were on and pass the filter */
    uint64_t events, lost, damaged;
    const uint64_t *event_counts; /* by event_type.index */
    uint64_t processes, alive, alive_peak, spawns, exits, restarts;
    uint64_t ended_by_shutdown; /* those that it had to kill */
    int64_t deadlock_at;        /* when the runtime found every process waiting for good; or -1 */
    work_totals totals;
    double demand; /* the time that schedulers had a process to run, whether they ran it or not */
    uint64_t pauses[PAUSE_BUCKETS]; /* bucket k counts those of 2^k to 2^(k+1) - 1 ns */

    /* The LEADERS processes with the most running and collecting time, as many by messages, and as
     * many each by longest queue, run, pause and wait and by largest heap; the busiest first. */
    const process_info *leaders;
    const group_info *groups;         /* the busiest first */
    const scheduler_info *schedulers; /* by PE and number */
    const pe_info *pes;               /* one for each log, by PE */
    const meter_info *meters;
    const exit_info *reasons;   /* the commonest first */
    const exit_record *records; /* by time */
    const pe_death *deaths;
    const wait_cycle *cycles;
    size_t leader_count, group_count, scheduler_count, pe_count, meter_count, reason_count;
    size_t record_count, death_count, cycle_count;
} run_summary;

/* How much of the time that `summary` covers one log does. A worker's may be little. */
static inline int64_t time_in_log(const run_summary *summary, const log_info *log) {
    int64_t from = log->start > summary->start ? log->start : summary->start;
    int64_t to = log->end < summary->end ? log->end : summary->end;
    return to > from ? to - from : 0;
}

/* Whether all of a log has been read, and its program did not end it. */
static inline bool is_unfinished(const log_info *log) {
    return log->ended && !log->complete && !log->live && log->damaged == 0;
}

static inline int64_t busy_time(const work_totals *totals) {
    return totals->time[STATE_RUNNING] + totals->time[STATE_COLLECTING];
}

/* Whether it runs or collects on a thread that serves no scheduler. */
static inline bool is_off_scheduler(const process_info *process) {
    return (process->state == STATE_RUNNING || process->state == STATE_COLLECTING) &&
           process->run_began != NOT_RUNNING &&
           (process->handed_off || process->scheduler == NO_SCHEDULER);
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

/* Takes the reader's current event. Returns the process that it is about, or null. A process is
 * retired when another takes its slot. A pointer to one lasts only as long as store.h says. */
process_info *analysis_add(run_analysis *analysis, const log_event *event);

/* Null if no event has been about `pid`, or it is retired. */
process_info *analysis_process(const run_analysis *analysis, log_pid pid);

/* Visits the processes that are not retired, some of which have exited. `*cursor` starts at zero.
 * Null at the end. */
process_info *analysis_next_process(const run_analysis *analysis, size_t *cursor);

/* Brings all totals up to the time that has been read. The result lasts until the next summary,
 * and more events may be added. Its cost is in proportion to the processes not retired. */
const run_summary *analysis_summarize(run_analysis *analysis);

/* Whether a process that ends for `reason` has failed, unless shutdown is what ends it. */
bool is_abnormal(const log_reader *reader, log_string reason);

void add_totals(work_totals *sum, const work_totals *part);

/* "running", "runnable" and so on. */
const char *state_name(process_state state);

#endif
