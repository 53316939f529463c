/* writer.h: what the parts of rk__snapshot_take share. No lock may be held while a part is put. */
#ifndef RK_INSPECT_WRITER_H
#define RK_INSPECT_WRITER_H

#include "inspect/observe.h"

/* Set `sink`, and zero the rest. */
typedef struct {
    rk__part_sink *sink;
    rk_status status;        /* the first failure; nothing is put after one */
    rk__table text_numbers;  /* by hash */
    rk__table group_numbers; /* by hash; each is one more than its place in `groups` */
    rk__vector groups;
} rk__snapshot_writer;

void rk__snapshot_put(rk__snapshot_writer *out, uint32_t type, const void *bytes, size_t size);

/* The number of `text`, which is put if it is new. */
uint32_t rk__snapshot_intern(rk__snapshot_writer *out, const char *text);

void rk__snapshot_put_row(rk__snapshot_writer *out, rk__observation *seen);

/* Counts the process in its group, which it notes in the row. Returns whether the process is among
 * the group's examples. */
bool rk__snapshot_count(rk__snapshot_writer *out, rk__observation *seen, const rk__trace *trace);

/* Puts the groups, frees the writer, and returns its status. */
rk_status rk__snapshot_finish(rk__snapshot_writer *out);

/* details.c: puts up to `most` of each kind for the local process `pid`. */
void rk__snapshot_put_details(rk__snapshot_writer *out, rk_term pid, size_t most);

/* details.c: puts the first children of `supervisor` that have ids, if it is idle. */
void rk__snapshot_put_children(rk__snapshot_writer *out, rk_term supervisor);

#endif
