/* control.h: telemetry's life cycle, and what the floors above tell it. */
#ifndef RK_TELEMETRY_CONTROL_H
#define RK_TELEMETRY_CONTROL_H

#include "rookery/telemetry.h"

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

    /* Records process_label for some live processes, starting at `cursor`, which is zero at first.
     * Returns the next cursor, or zero when all are done. Any thread may call it. */
    size_t (*name_processes)(size_t cursor);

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
