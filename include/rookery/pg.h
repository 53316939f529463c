/* pg.h: groups that span PEs and nodes. They are Erlang's `pg`, and have its members too.
 *
 * A group is named by a term that Erlang can hold, within a scope. A scope is an atom, or RK_NONE
 * for Erlang's default, `pg`. The first call for a scope on a PE starts it there: a process and a
 * table that take the scope's name. If either name is in use, the call ends `self` with `exists`.
 *
 * Each PE reads its own copy of the members, so news of another PE or node takes a moment to show.
 * Members leave when they end, or when their node or PE is lost, and return with their node.
 * All of these calls yield, and may wait for the scope's process, but not for another node.
 */
#ifndef ROOKERY_PG_H
#define ROOKERY_PG_H

#include "base.h"
#include "time.h"

RK_BEGIN_DECLS

/** Adds the local process `pid`. Returns false if it has ended. As in Erlang, one that joins twice
 * is listed twice, and has to leave twice. When this returns, the caller's PE and PE 0 list the
 * member.
 *
 * Ends `self` with `badarg` if `group` is over 1 MiB, or has a part that some PE or release of
 * Erlang cannot take: a resource, a placeholder, a channel, a record, NaN, an infinity or -0.0. */
RK_API bool rk_pg_join(rk_proc *self, rk_term scope, rk_term group, rk_term pid);

/** Undoes one join of the local process `pid`. Returns whether it was a member. */
RK_API bool rk_pg_leave(rk_proc *self, rk_term scope, rk_term group, rk_term pid);

/** A list of the members, in no set order: all of them, or those on the caller's PE. */
RK_API rk_term rk_pg_members(rk_proc *self, rk_term scope, rk_term group);
RK_API rk_term rk_pg_local_members(rk_proc *self, rk_term scope, rk_term group);

/** A list of the groups that have members. */
RK_API rk_term rk_pg_groups(rk_proc *self, rk_term scope);

/** Sends `msg` to each member, as rk_try_send does, and returns how many sends succeeded. It waits
 * for full mailboxes and backed-up connections, for up to `timeout` in all, but first sends to
 * every member that needs no waiting. */
RK_API size_t rk_pg_publish(rk_proc *self, rk_term scope, rk_term group, rk_term msg,
                            rk_time timeout);

/** Has `{Ref, join, Group, Pids}` and `{Ref, leave, Group, Pids}` sent to `self`, past any bound,
 * for each change to `group`, and returns Ref. Stores the members before the first of those in
 * `members`, which may be null. With RK_NONE for `group` it watches the whole scope, and stores a
 * map from each group to its members. */
RK_API rk_term rk_pg_monitor(rk_proc *self, rk_term scope, rk_term group, rk_term *members);

/** Ends that, and removes its messages from the mailbox. Returns whether `ref` was active. */
RK_API bool rk_pg_demonitor_flush(rk_proc *self, rk_term scope, rk_term ref);

RK_END_DECLS

#endif
