/* sink.h: one log in the making: a plinth, and how much it has been sent.
 *
 * Sending and flushing are done with the writer's lock held, and are fit for a signal handler.
 */
#ifndef RK_TELEMETRY_SINK_H
#define RK_TELEMETRY_SINK_H

#include "platform/list.h"
#include "rookery/telemetry.h"
#include "telemetry/format.h"

/* How a sink gets its snapshots; see snapshot.h. The control lock guards it. */
typedef struct {
    bool is_due, has_begun;
    bool follows_gap;       /* so it goes before events, if there is no room for both */
    uint64_t cursor, count; /* of the processes so far */
    uint64_t number;
    uint64_t lost_before; /* the sink's `lost` when the last one began */
    int64_t period;       /* ns; zero if they come only when needed */
    int64_t began, cost;  /* of the last one: its time, and the CPU time that it took */
} rk__snapshot_feed;

typedef struct {
    rk_plinth plinth;
    const char *name;    /* for warnings */
    uint32_t flags;      /* for each of its marks */
    bool headless;       /* it takes only events and marks */
    bool wants_pulse;    /* it takes marks even while nothing happens */
    bool always_flushes; /* it may have a backlog, so it is flushed in every round */

    rk__node node;
    bool has_head;
    rk_status failure; /* the first, apart from RK_FULL */
    int failure_errno;
    bool reported; /* under the control lock */
    size_t strings_sent, addresses_sent;
    uint64_t lost;

    rk__snapshot_feed snapshots;
    bool wants_samples;  /* under the control lock */
    bool sends_snapshot; /* the chunk that is being written is part of one */
} rk__sink;

/* Composes the head that each log of this run starts with. The clock has been started. */
void rk__sink_prepare_head(void);

/* Sends a whole chunk, after whatever the sink still lacks: the head, strings and addresses. */
rk_status rk__sink_send(rk__sink *sink, const rk__chunk *chunk);

/* Sends `mark`, with the sink's own flags and count of lost events. */
rk_status rk__sink_send_mark(rk__sink *sink, rk__clock_mark mark);

rk_status rk__sink_flush(rk__sink *sink);

#endif
