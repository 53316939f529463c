/* monitor.h: monitors and aliases under a reference that the caller has made. None of these is a
 * yield point, and each ends `self` if memory has run out. */
#ifndef RK_PROCESS_SIGNAL_MONITOR_H
#define RK_PROCESS_SIGNAL_MONITOR_H

#include "process/process.h"

/* `target` is a pid, a name or {Name, Node}. */
void rk__monitor_as(rk_proc *self, rk_term target, rk_term ref);

/* Returns whether the monitor had not fired. */
bool rk__demonitor(rk_proc *self, rk_term ref);

/* Tells the target of an RK_LINK_KIND_MONITOR, which `watcher` has given up, and frees its `value`.
 */
rk_status rk__monitor_withdraw(rk_proc *self, rk_term watcher, rk_term ref, uint64_t value);

/* The reference of `message` if that is a 'DOWN', and else RK_NONE. */
rk_term rk__ref_of_down(rk_term message);

/* Whether `message` is the 'DOWN' of the reference that `ref` points to. An rk__message_test. */
bool rk__is_down(rk_term message, const void *ref);

void rk__alias_as(rk_proc *self, rk_term ref);
bool rk__unalias(rk_proc *self, rk_term ref);

#endif
