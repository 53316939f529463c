/* batch.h: events that are meant for some sinks only, and so go through no thread's buffer. */
#ifndef RK_TELEMETRY_BATCH_H
#define RK_TELEMETRY_BATCH_H

#include "telemetry/control.h"
#include "telemetry/sink.h"

#include <string.h>

enum {
    RK_BATCH_WORDS = 4096,
    /* The most that one process takes. */
    RK_SEEN_WORDS = 2 + RK_FIELDS_OF_runtime_far_pe + RK_FIELDS_OF_snapshot_process
};

/* Zeroed, it is empty. */
typedef struct {
    size_t used;
    rk__chunk chunk;
    uint64_t words[RK_BATCH_WORDS];
} rk__batch;

/* The caller has seen to it that there is room. */
static inline void rk__batch_add(rk__batch *batch, uint64_t ticks, unsigned code,
                                 const void *fields) {
    RK_ASSERT(batch->used + 1 + rk__field_counts[code] <= RK_BATCH_WORDS);
    batch->words[batch->used] = rk__stamp(ticks, code);
    memcpy(batch->words + batch->used + 1, fields, rk__field_counts[code] * sizeof(uint64_t));
    batch->used += 1 + (size_t)rk__field_counts[code];
}

static inline void rk__batch_add_process(rk__batch *batch, uint64_t ticks,
                                         const rk__seen_process *seen) {
    _Static_assert(offsetof(rk__seen_process, far_pe) ==
                       RK_FIELDS_OF_snapshot_process * sizeof(uint64_t),
                   "see events.h");
    if (seen->far_pe)
        rk__batch_add(batch, ticks, RK_EVENT_runtime_far_pe, &seen->far_pe);
    rk__batch_add(batch, ticks, RK_EVENT_snapshot_process, seen);
}

/* Sends the events as one chunk, and keeps them. The writer's lock is held. */
static inline rk_status rk__batch_send(rk__batch *batch, rk__sink *sink) {
    if (batch->used == 0)
        return RK_OK;
    rk__chunk_seal(&batch->chunk, RK_CHUNK_EVENTS, 0, batch->used * sizeof(uint64_t));
    return rk__sink_send(sink, &batch->chunk);
}

#endif
