/* lanes.h: 64 outer queues in place of one, while senders contend for a mailbox. */
#ifndef RK_PROCESS_MAILBOX_LANES_H
#define RK_PROCESS_MAILBOX_LANES_H

#include "process/process.h"

#define RK_LANE_COUNT 64

typedef struct {
    _Alignas(RK_CACHE_LINE) _Atomic uint64_t word; /* the owner's number, then a lock bit; or 0 */
    rk__message_queue queue;
    _Atomic uint32_t length; /* relaxed: written under the lane's lock, and read for reports */
} rk__lane;

/* When lanes come and go. Stress mode and tests choose a policy that switches constantly. */
typedef struct {
    int16_t on_contended, on_free; /* what a send adds to the receiver's score */
    int16_t threshold;             /* the score past which lanes appear */
    uint32_t window;               /* how many fetches are judged together */
    uint32_t calm;                 /* the messages in a window below which the lanes go */
} rk__lane_policy;

extern __attribute__((visibility("hidden"))) rk__lane_policy rk__lanes_policy;

void rk__lanes_start(bool stress);
void rk__lanes_stop(void);
uint64_t rk__lane_switches(void);

/* Appends to the lane of `from`, with no lock of the process held. False, with nothing done, if
 * `to` has no lanes after all. */
bool rk__lanes_post(rk_proc *proc, rk_term from, rk_term to, rk__message *message);

/* The next functions take a locked process. Any state that they return is its new one. */

/* Gives the process lanes, if there is memory for them. */
uint64_t rk__lanes_open(rk_proc *proc, uint64_t state);

/* Moves what is in the process's lanes, if it has any, to its outer queue, and takes the lanes
 * away. */
uint64_t rk__lanes_close(rk_proc *proc, uint64_t state);

/* Scores one send, and says whether lanes are due. */
static inline bool rk__lanes_score(rk_proc *proc, bool contended) {
    int score =
        proc->contention + (contended ? rk__lanes_policy.on_contended : rk__lanes_policy.on_free);
    bool due = score > rk__lanes_policy.threshold;
    proc->contention = (int16_t)(due || score < 0 ? 0 : score);
    return due;
}

void rk__lanes_append_locked(rk_proc *proc, rk_term from, rk__message *message);
size_t rk__lanes_length(rk_proc *proc);

/* As rk__message_queue_visit, for one lane after another. */
size_t rk__lanes_visit(rk_proc *proc, size_t most, void (*visit)(rk_term, void *), void *context);

/* The lanes that have mail, which the owner must then drain. */
uint64_t rk__lanes_take_flags(rk_proc *self);

/* Moves the messages in the `flagged` lanes to the inner queue of `self`, which is not locked. */
void rk__lanes_drain(rk_proc *self, uint64_t flagged);

/* rk__lanes_close, for `self`, which is not locked. */
void rk__lanes_shed(rk_proc *self);

#endif
