/* filter.h: which events the user asked for. */
#ifndef TOOL_LOG_FILTER_H
#define TOOL_LOG_FILTER_H

#include "util/vector.h"

/* An empty list passes everything. */
typedef struct {
    rk__vector kinds;  /* of const char *: a kind, an event's name, `all` or a mask */
    rk__vector pids;   /* of log_pid; an event passes if any of its fields is one of these... */
    rk__vector labels; /* of const char *: ...or is a process with one of these labels */
    int64_t from, to;  /* inclusive, in the time of events */
    /* The kinds say only what to ask of a tether, and hide no event. With none, a program that can
     * give snapshots is asked for no kind that costs anything. */
    bool only_watches;
} log_filter;

static inline bool filter_picks_processes(const log_filter *filter) {
    return filter->pids.used > 0 || filter->labels.used > 0;
}

#endif
