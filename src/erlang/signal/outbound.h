/* outbound.h: signals on their way to Erlang nodes. */
#ifndef RK_ERLANG_SIGNAL_OUTBOUND_H
#define RK_ERLANG_SIGNAL_OUTBOUND_H

#include "erlang/connection/connection.h"
#include "process/signal/signal.h"

extern const rk__router rk__erlang_router;

/* A control message of `count` elements, the opcode among them, in a local array. */
#define RK_CONTROL(count, opcode, ...) RK_LOCAL_TUPLE(count, rk__small(opcode), __VA_ARGS__)

/* Encodes an exit signal, or a 'DOWN' whose `from` may be a name and whose `ref` is the other
 * node's. A reason that cannot be sent becomes `{badarg, Cause}`. Fails with RK_NO_MEMORY. */
rk_status rk__encode_ending(rk__encoded *packet, uint64_t flags, rk_term sender,
                            const rk__signal *signal);

#endif
