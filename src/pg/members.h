/* members.h: a PE's copy of the members of a scope, which any process reads with no lock.
 *
 * It is an ordered table from `{Group, Pid}` to how often that pid has joined. So a join costs the
 * same in a group of any size, and a group's members lie together. Only the scope's server writes.
 */
#ifndef RK_PG_MEMBERS_H
#define RK_PG_MEMBERS_H

#include "rookery/base.h"

/* Makes the table, owned by `self`. Fails as rk_table_try_new. */
rk_status rk__members_new(rk_proc *self, rk_term scope, rk_term *table);

/* Marks the table as fit to be read: it has what PE 0 knew when the scope started here. */
void rk__members_open(rk_proc *self, rk_term table);

/* The table of `scope` if it is open; else RK_NONE. */
rk_term rk__members_find(rk_proc *self, rk_term scope);

/* Counts one more join of `pid`, or with a `change` of -1 one fewer. */
void rk__members_count(rk_proc *self, rk_term table, rk_term group, rk_term pid, int change);

/* A list with each member once for each join. */
rk_term rk__members_of(rk_proc *self, rk_term table, rk_term group);

rk_term rk__members_groups(rk_proc *self, rk_term table);

/* Whether every PE, and every release of Erlang, can be sent `group` and tell it from others. */
bool rk__group_can_travel(rk_term group);

#endif
