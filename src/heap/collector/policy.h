/* policy.h: running collections, and accounting for them. Only this floor includes it. */
#ifndef RK_HEAP_COLLECTOR_POLICY_H
#define RK_HEAP_COLLECTOR_POLICY_H

#include "heap/collector/collect.h"

/* A process that collects more than this in one go first offers its scheduler to another thread. */
#define RK_HAND_OFF_SIZE (2048 * RK_KIB)

/* A generation may grow this much, if that saves work. */
#define RK_SLACK (32768 * RK_KIB)

/* Each function takes a heap that has a state. On false, the process must end. */

/* policy.c */

/* Whether a copying collection of the whole heap would be short. */
bool rk__heap_is_small(rk__mutator *owner);

/* Runs rk__collect, accounts for it, and plans the next collection. */
bool rk__heap_collect(rk_proc *self, rk__collection *gc);

/* Promotes a young generation that one large term has made too big to copy. The call that made the
 * term pays for that, and not the next allocation. */
void rk__heap_promote_bulk(rk_proc *self);

/* Counts a collection that has ended, for the process's statistics. */
void rk__heap_count(rk__mutator *owner, bool major);

/* pacing.c */

/* Gives a heap a cycle, whose first slice must be run at once. */
bool rk__heap_begin_cycle(rk_proc *self, bool major, size_t incoming);

/* Runs one slice of the heap's cycle, accounts for it, and frees the cycle if that ends it. */
bool rk__heap_run_slice(rk_proc *self, rk__work work, bool frameless);

/* Runs what is left of the heap's cycle, if it has one. */
bool rk__heap_finish_cycle(rk_proc *self, bool frameless);

/* Runs a slice of the heap's cycle if allocation, with `incoming` more bytes, has got ahead of it.
 */
bool rk__heap_keep_pace(rk_proc *self, size_t incoming);

/* verify.c */

/* Verifies the heap in stress mode and in the checked variety, unless that would take too long for
 * anything but a `major` collection. */
void rk__heap_verify_if_checked(rk_proc *self, bool major);

#endif
