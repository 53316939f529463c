/* work_queue.h: the items of a job that no worker holds. Both structs belong in local variables. */
#ifndef RK_SKELETON_WORK_QUEUE_H
#define RK_SKELETON_WORK_QUEUE_H

#include "rookery/term.h"
#include "skeleton/job.h"

/* Items with consecutive indexes and the same past. */
typedef struct {
    size_t first, count;
    rk_term items;     /* a list of just `count` */
    uint64_t failures; /* how often they ended their worker themselves */
    uint64_t losses;   /* how often their PE died; once makes them suspects */
    bool alone;        /* they go one to a batch, to find out which of them is at fault */
} rk__batch;

rk_term rk__batch_pack(rk_proc *self, const rk__batch *batch);
rk__batch rk__batch_open(rk_proc *self, rk_term packed);

/* Removes the first `count` items. */
void rk__batch_skip(rk__batch *batch, size_t count);

/* As rk__batch_skip, and returns them. */
rk__batch rk__batch_cut(rk_proc *self, rk__batch *batch, size_t count);

typedef struct {
    rk__job *job;
    rk_term front, back; /* items that have no index yet: those of `front`, then `back` reversed */
    size_t fresh;        /* how many those are */
    size_t next_index;
    /* Batches that came back, in maps by their first index: with no losses, one, and more. */
    rk_term again, suspects, repeat_suspects;
    rk_term paused;         /* items that wait to be retried: {Due, Index} => {Pe, Batch} */
    size_t returned;        /* how many items the four maps hold */
    rk_term source;         /* a stream of more items, or RK_NONE */
    rk_term source_failure; /* why that failed, or RK_NONE */
} rk__work_queue;

rk__work_queue rk__work_queue_new(rk_proc *self, rk__job *job, rk_term items);

static inline size_t rk__work_queue_size(const rk__work_queue *work_queue) {
    return work_queue->fresh + work_queue->returned;
}

/* Adds a list of new tasks: last if the job is ordered, and otherwise first, which keeps few
 * waiting. */
void rk__work_queue_add(rk_proc *self, rk__work_queue *work_queue, rk_term tasks);

/* Takes what the source has ready, until `wanted` items are fresh. Yields. */
void rk__work_queue_refill(rk_proc *self, rk__work_queue *work_queue, size_t wanted);

/* Takes back a batch, which may be empty. */
void rk__work_queue_return(rk_proc *self, rk__work_queue *work_queue, const rk__batch *batch);

/* Takes back one item, which has failed on `pe`, until the time `due`. */
void rk__work_queue_pause(rk_proc *self, rk__work_queue *work_queue, const rk__batch *batch,
                          int64_t due, rk_pe pe);

/* An item that rk__work_queue_pause has taken back. */
typedef struct {
    rk_term key;
    int64_t due;
    rk_pe pe;
    rk__batch batch;
} rk__paused_item;

/* Steps through `paused`, the earliest first. */
bool rk__work_queue_next_paused(rk_proc *self, rk_map_cursor *cursor, rk__paused_item *item);

rk__batch rk__work_queue_take_paused(rk_proc *self, rk__work_queue *work_queue,
                                     const rk__paused_item *item);

/* Takes up to `most` items, the lowest index first, giving out no new index from `limit` on. The
 * batch is empty if there are none. */
rk__batch rk__work_queue_take(rk_proc *self, rk__work_queue *work_queue, size_t most, size_t limit);

/* Takes one item from `returned_map`, which is `suspects` or `repeat_suspects`, and not empty.
 */
rk__batch rk__work_queue_take_one(rk_proc *self, rk__work_queue *work_queue, rk_term *returned_map);

#endif
