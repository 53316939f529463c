/* consolidation.h: running tasks on one scheduler, for as long as that is faster than on several.
 *
 * Tasks that do little between messages spend most of their time on cache misses once stealing has
 * parted them. Whether that outweighs the extra cores depends on the machine and on who talks to
 * whom, so it is measured: the watchdog tries both ways, and keeps the faster. During a
 * consolidation, its members pass their queues to one *home* scheduler after each slice, and only
 * new tasks are stolen from the home's queue. Design: docs/design/scheduler.md
 *
 * Invariant: tasks are kept from thieves only while their scheduler is awake, and for no more than
 * a tick after it has slowed down.
 */
#ifndef RK_SCHED_CONSOLIDATION_H
#define RK_SCHED_CONSOLIDATION_H

#include "sched/worker.h"

/* Sequentially consistent: the watchdog clears this and then reads who searches; a scheduler stops
 * searching, and reads this before it sleeps. */
static inline rk__scheduler *rk__home_of(rk__scheduler *scheduler) {
    return atomic_load(&scheduler->home);
}

static inline bool rk__is_home(rk__scheduler *scheduler) {
    return rk__home_of(scheduler) == scheduler;
}

/* For the server of `scheduler`, after a slice. */
void rk__consolidation_after_slice(rk__worker *worker, rk__scheduler *scheduler);

/* For the watchdog, before its first tick and then at each. */
void rk__consolidation_start(void);
void rk__consolidation_review(int64_t now);

#endif
