/* poller.h: watching descriptors. The schedulers themselves do the polling.
 * Design: docs/design/io.md
 */
#ifndef RK_SCHED_POLLER_H
#define RK_SCHED_POLLER_H

#include "platform/poll.h"

#include <stdatomic.h>

typedef struct rk__watch rk__watch;

typedef struct {
    /* Runs on a scheduler, outside any task, with no lock held. It may run on two at once, and for
     * a moment after the watch has been removed. */
    void (*ready)(rk__watch *watch, unsigned events);
    /* The watch has been removed, and `ready` will not run again. May be null. */
    void (*gone)(rk__watch *watch);
} rk__watch_type;

struct rk__watch {
    const rk__watch_type *type;
    uint64_t token;
    _Atomic uint32_t users; /* the poller's table, and calls of `ready` */
};

/* Any thread may add, renew or remove a watch. Adding and renewing return zero or an errno. A watch
 * is no hold on the runtime. */

int rk__watch_add(rk__watch *watch, const rk__watch_type *type, int fd, unsigned events);

/* Registers the watch anew, so that a descriptor which is still ready is reported again. */
int rk__watch_renew(rk__watch *watch, unsigned events);

/* Call this before the descriptor is closed. It may call the watch's `gone`. */
void rk__watch_remove(rk__watch *watch);

/* The rest is for this floor. Each group of RK_POLLER_GROUP schedulers has a poller, so that no
 * more than that many meet at its lock or in the kernel's. A descriptor's number picks its poller.
 */

#define RK_POLLER_GROUP 8

/* The start of a poller's record. */
typedef struct rk__poller {
    /* Sequentially consistent: a first watch is counted and then a sleeper is woken; a scheduler
     * says that it sleeps, and then reads this. */
    _Atomic bool in_use;
} rk__poller;

static inline bool rk__poller_in_use(rk__poller *poller) {
    return atomic_load(&poller->in_use);
}

rk__poller *rk__poller_of(unsigned scheduler);

/* Between slices: serves the descriptors that are ready, unless that was done a moment ago. */
void rk__poller_check(rk__poller *head, bool idle);

/* Whether there are descriptors, and no scheduler is waiting for them. */
bool rk__poller_is_unattended(rk__poller *head);

/* One scheduler at a time may sleep in a poller. This says whether the caller is now that one; if
 * so it may wait any number of times, and then leaves, which serves what the last wait found. */
bool rk__poller_enter(rk__poller *head);
void rk__poller_wait(rk__poller *head, rk__poll_batch *batch, int64_t deadline);
void rk__poller_leave(rk__poller *head, const rk__poll_batch *batch);

/* Ends the wait of the scheduler that sleeps in the poller. */
void rk__poller_interrupt(rk__poller *head);

/* No watch and no scheduler is left. */
void rk__pollers_stop(void);

#endif
