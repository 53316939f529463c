/* link.h: links, monitors, exit signals and aliases, with Erlang's semantics. */
#ifndef ROOKERY_LINK_H
#define ROOKERY_LINK_H

#include "base.h"

RK_BEGIN_DECLS

/** Links `self` and `pid`: when one ends, the other gets an exit signal with its reason. If `pid`
 * has already ended, `self` gets one with `noproc`. Linking twice changes nothing. Yields. */
RK_API void rk_link(rk_proc *self, rk_term pid);

/** Removes the link, if any. An `'EXIT'` message that it has already caused stays queued. Yields.
 */
RK_API void rk_unlink(rk_proc *self, rk_term pid);

/** Chooses what an exit signal does to `self`. Trapped, it becomes the message
 * `{'EXIT', From, Reason}`. Otherwise any reason but `normal` ends `self` with the same reason.
 * Returns the old setting. */
RK_API bool rk_trap_exits(rk_proc *self, bool trap);

/** Sends `pid` an exit signal, as Erlang's `exit/2`. The reason `kill` cannot be trapped, and ends
 * it with `killed`. Yields. */
RK_API void rk_send_exit(rk_proc *self, rk_term pid, rk_term reason);

/** rk_send_exit with the reason `kill`. */
RK_API void rk_kill(rk_proc *self, rk_term pid);

/** Watches a pid, a registered name or `{Name, Node}`, and returns a fresh reference. When the
 * process ends, `self` gets `{'DOWN', Ref, process, Target, Reason}`, after its last message; if
 * there is no such process, the reason is `noproc`. For a name, Target is `{Name, Node}`. Yields.
 */
RK_API rk_term rk_monitor(rk_proc *self, rk_term target);

/** Ends a monitor. Returns true if it had not fired, and now never will. Yields. */
RK_API bool rk_demonitor(rk_proc *self, rk_term ref);

/** As rk_demonitor, and removes the monitor's `'DOWN'` message if it is already queued. */
RK_API bool rk_demonitor_flush(rk_proc *self, rk_term ref);

/** A fresh reference that is also a destination: what is sent to it reaches `self`, past any
 * mailbox bound, until rk_unalias. */
RK_API rk_term rk_alias(rk_proc *self);

/** Makes later sends to `alias` do nothing. Returns whether it was an active alias of `self`. */
RK_API bool rk_unalias(rk_proc *self, rk_term alias);

RK_END_DECLS

#endif
