/* epmd.h: the client of Erlang's port mapper. These calls yield, and fail as a socket does. */
#ifndef RK_ERLANG_CONNECTION_EPMD_H
#define RK_ERLANG_CONNECTION_EPMD_H

#include "rookery/time.h"

/* Registers this node's name with the EPMD on this machine, for as long as `*socket` is open.
 * RK_EXISTS if the name is taken. */
rk_status rk__epmd_register(rk_proc *self, uint16_t port, rk_time deadline, rk_term *socket);

/* Asks the EPMD on the host of `node` for its port. RK_NOT_FOUND if it has no such name. */
rk_status rk__epmd_look_up(rk_proc *self, const char *node, rk_time deadline, uint16_t *port);

#endif
