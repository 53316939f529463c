/* rounds.h: the activities of programs/soak.c. Each is one round, which checks its own signals, and
 * leaves no message and no process behind. */
#ifndef TESTS_SOAK_ROUNDS_H
#define TESTS_SOAK_ROUNDS_H

#include "support/harness.h"

#define require(self, condition)                                                                   \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : rk_exit(self, rk_make(self, "{failed, %, %}", __LINE__, RK_AS_TEXT(#condition))))

/* One of the processes that repeat an activity at once. */
typedef struct {
    uint64_t dice;
    unsigned number;    /* from zero */
    const char *folder; /* for files; all players share it */
} player;

typedef void round_fn(rk_proc *self, player *me);

static inline uint64_t below(player *me, uint64_t bound) {
    return random_next(&me->dice) % bound;
}

/* local_rounds.c: within one PE */
round_fn streams, links, timers, binaries, tables, collections, priorities, blocking_calls;

/* Takes what `sender` sent after `seen`, which must have no gap, up to its 'DOWN'. Returns the
 * reason of that. */
rk_term drain(rk_proc *self, rk_term sender, long seen);

/* A binary of one random byte, repeated from one to `most` times. */
rk_term random_bytes(rk_proc *self, player *me, size_t most);

/* system_rounds.c: with sockets, files and other programs */
round_fn sockets, files, subprocesses;

/* snapshot_rounds.c: looking at all the others */
round_fn snapshots;

/* cluster_rounds.c: with workers, and with other nodes */
round_fn workers, bounds, freezes, partitions;

extern rk_time worker_silence; /* after which a worker is given up */

/* Makes this PE the node that `partitions` needs. */
void start_node(rk_proc *self);

#endif
