/* delivery.h: putting a message from another node into a mailbox that may be bounded. */
#ifndef RK_ERLANG_SIGNAL_DELIVERY_H
#define RK_ERLANG_SIGNAL_DELIVERY_H

#include "rookery/base.h"

/* Delivers to a pid or alias of any PE, and may wait for room. A message that the mailbox refuses
 * is dropped, counted in `*refused` and logged. Fails with RK_NO_MEMORY; or with RK_TIMEOUT if the
 * receiver is stuck, after which the caller ends the connection, since a message is missing. */
rk_status rk__deliver_incoming(rk_proc *self, rk_term from, rk_term to, rk_term message,
                               uint64_t *refused);

#endif
