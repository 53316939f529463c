/* source.h: the events of one log, in order of time. */
#ifndef TOOL_LOG_SOURCE_H
#define TOOL_LOG_SOURCE_H

#include "log/catalog.h"
#include "log/chunks.h"
#include "log/reader.h"

/* How far a source has got; all of it starts again at a rewind. */
typedef struct {
    rk__vector batches; /* of batch: a heap, by the ticks of each one's next event */
    rk__vector marks;   /* of rk__clock_mark: those read but not yet reached, from `next_mark` on */
    size_t next_mark;
    size_t buffered; /* bytes in batches and marks */
    uint64_t serial; /* batches so far */

    /* The events being delivered lie between these two marks. */
    rk__clock_mark from, to;
    double ns_per_tick;
    uint64_t newest_ticks; /* what stamps are widened against */
    bool has_ticks, has_mark, drained, finished;
    uint64_t unreported_loss;
    rk__table far_pes; /* from a thread plus one, to the runtime_far_pe that its next event needs */
} source_position;

typedef struct {
    char *path;
    chunk_input in;
    log_info info;
    log_catalog *catalog;
    log_schema schema;
    rk__vector strings;  /* of log_string, by the log's own ids */
    rk__table addresses; /* to log_string */
    uint32_t pe;         /* as its head says */
    bool has_head, aligned;
    int64_t began;  /* by this log's monotonic clock */
    int64_t offset; /* from that clock to the first PE's */
    int64_t origin; /* time zero, by the first PE's clock */
    source_position at;
    log_event event; /* the next one, after STEP_READY */
} log_source;

/* Reads as far as the first clock mark, so that `began` and `offset` are known. */
log_source *source_open(const char *path, log_catalog *catalog);
void source_close(log_source *source);

/* Sets time zero, before the first event is read. */
void source_set_origin(log_source *source, int64_t origin);

void source_rewind(log_source *source);

/* After STEP_WAIT, no later event will be earlier than info.end. */
step source_next(log_source *source);

#endif
