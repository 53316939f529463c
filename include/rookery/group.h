/* group.h: groups of local processes. A group is named by any term, told apart as by rk_equal, and
 * exists while it has members. A process leaves its groups before anyone learns that it has ended.
 */
#ifndef ROOKERY_GROUP_H
#define ROOKERY_GROUP_H

#include "base.h"

RK_BEGIN_DECLS

/** Adds the local process `pid`. Returns false if it is a member already, or has ended. Never
 * yields. */
RK_API bool rk_group_join(rk_proc *self, rk_term group, rk_term pid);

/** Removes `pid`. Returns whether it was a member. Never yields. */
RK_API bool rk_group_leave(rk_proc *self, rk_term group, rk_term pid);

/** A list of the members, in no set order. Never yields. */
RK_API rk_term rk_group_members(rk_proc *self, rk_term group);

/** Sends `msg` to each process that is a member now, and returns how many took it. Yields.
 *
 * It never waits for a member: one whose bounded mailbox is full misses the message, or is ended if
 * it chose RK_OVERFLOW_KILL. Large binaries, resources and frozen terms are shared, not copied. */
RK_API size_t rk_group_publish(rk_proc *self, rk_term group, rk_term msg);

RK_END_DECLS

#endif
