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
    unsigned number; /* from zero */
} player;

typedef void round_fn(rk_proc *self, player *me);

static inline uint64_t below(player *me, uint64_t bound) {
    return random_next(&me->dice) % bound;
}

/* local_rounds.c: within one PE */
round_fn streams, links, timers, sockets, binaries, tables, collections, blocking_calls;

/* Takes what `sender` sent after `seen`, which must have no gap, up to its 'DOWN'. */
void drain(rk_proc *self, rk_term sender, long seen);

/* cluster_rounds.c: with workers, and with other nodes */
round_fn workers, bounds, freezes, partitions;

#define SILENCE RK_SECONDS(2) /* after which a worker or a node is given up */

/* Makes this PE the node that `partitions` needs. */
void start_node(rk_proc *self);

#endif
