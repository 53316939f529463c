/* control.h: telemetry's life cycle, and what the floors above tell it. */
#ifndef RK_TELEMETRY_CONTROL_H
#define RK_TELEMETRY_CONTROL_H

#include "rookery/telemetry.h"

/* The fields of a snapshot_process, in order; and then the runtime_far_pe that it needs, or zero.
 */
typedef struct {
    uint64_t pid, label, state, cause, awaited, age, queue, heap, reductions, cpu;
    uint64_t far_pe;
} rk__seen_process;

/* The first fields of a snapshot_sample. */
typedef struct {
    uint64_t pid, label, scheduler;
} rk__running_process;

/* Set before rk__telemetry_start, and left alone until rk__telemetry_stop. Zeroed, it is valid. */
typedef struct {
    /* Reports a problem, given as one line with no newline. It is called under the control lock,
     * and must not block. */
    void (*warn)(const char *text);

    /* Replaces the clock, in nanoseconds, whatever the plinth. Any thread may call it. */
    int64_t (*clock)(void);

    /* Reads `clock` without advancing it, if a reading does that. Clock marks use `peek`, since
     * they come at moments of real time, which must not show in the times of events. */
    int64_t (*peek)(void);

    /* Looks at the next processes after `*cursor`, which is zero at first, and moves that on.
     * Returns how many it has stored; fewer than `most` only at the end. With `in_crash` it waits
     * for no lock and allocates nothing, and so gives no labels. Any thread may call it. */
    size_t (*observe)(uint64_t *cursor, bool in_crash, rk__seen_process *seen, size_t most);

    /* Whether the calling thread must go on however far behind the writer is. */
    bool (*must_not_wait)(void);

    /* Says that a log is about to be kept. It is called under the control lock. */
    void (*log_begins)(void);

    uint32_t schedulers;

    /* With more than one PE, PE 2 writes "run.pe2.rklog" in place of "run.rklog". */
    uint32_t pe, pe_count;
} rk__telemetry_host;

extern rk__telemetry_host rk__telemetry_setup;

/* `options` may be null. On failure `error` holds one line that names the cause. */
rk_status rk__telemetry_start(const rk_telemetry_options *options, char *error, size_t error_size);

/* Writes what is left, and closes the log. Later events go nowhere. */
void rk__telemetry_stop(void);

/* Stores what the schedulers' threads are running now, and returns how many are. */
typedef size_t rk__running_fn(rk__running_process *samples, size_t most);

/* Sets where samples come from while the schedulers run. Once it has set null, no call is under
 * way. */
void rk__telemetry_sample_with(rk__running_fn *sample);

/* Serves the connected socket `fd` as a reader of the tether, whether or not there is one, and
 * takes the descriptor over. Returns null, or why it has not. */
const char *rk__telemetry_add_reader(int fd);

/* Whether there is an output, for which events may be waiting. */
bool rk__telemetry_is_logging(void);

/* Ends the logs in good order, for an OS process that is about to be killed. */
void rk__telemetry_close_logs(void);

/* Leaves the calling thread's buffer to the writer. Call it before rk__thread_leave. */
void rk__telemetry_leave_thread(void);

/* Saves what it can, from a handler of a fatal signal or from a panic. */
void rk__telemetry_crash(void);

/* Says what to add to this PE's monotonic clock to get the first PE's. Each other PE calls it
 * once, as early as it can; the offset applies to its whole log. */
void rk__telemetry_align(int64_t offset_ns);

#endif
