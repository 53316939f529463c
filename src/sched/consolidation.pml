/* consolidation.pml: idle.pml, with a watchdog that once makes scheduler 0 a home, whose tasks the
 * other may not take while it is awake.
 *
 * Claim: in the end no task is queued while a scheduler sleeps, even if the home is stuck.
 *
 * Guards:
 *   NO_SPREADING  the watchdog announces work when it ends a consolidation
 */
#define CONSOLIDATION
bool is_home;
#define is_open(s) (s == 1 || me == 0 || !is_home || asleep[0])

#include "sched/idle.pml"

/* rk__consolidation_review */
active proctype watchdog() {
    bool woken;
    is_home = true;
    is_home = false;
#ifndef NO_SPREADING
    announce_work()
#endif
}
