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

/* The rest is for this floor. */

/* Sequentially consistent: a first watch is counted and then sleepers are woken; a scheduler says
 * that it sleeps, and then reads this. */
extern __attribute__((visibility("hidden"))) _Atomic size_t rk__watch_count;

static inline bool rk__poller_in_use(void) {
    return atomic_load(&rk__watch_count) > 0;
}

/* Between slices: serves the descriptors that are ready, unless that was done a moment ago. */
void rk__poller_check(bool idle);

/* Whether there are descriptors, and no scheduler is waiting for them. */
bool rk__poller_is_unattended(void);

/* One scheduler at a time may sleep in the poller. This says whether the caller is now that one;
 * if so it may wait any number of times, and then leaves, which serves what the last wait found. */
bool rk__poller_enter(void);
void rk__poller_wait(rk__poll_batch *batch, int64_t deadline);
void rk__poller_leave(const rk__poll_batch *batch);

/* Ends the wait of the scheduler that sleeps in the poller. */
void rk__poller_interrupt(void);

/* No watch and no scheduler is left. */
void rk__poller_stop(void);

#endif
