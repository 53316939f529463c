/* other_pes.h: what a connection does for the processes of other PEs. See pe/routing/relay.h. */
#ifndef RK_ERLANG_SIGNAL_OTHER_PES_H
#define RK_ERLANG_SIGNAL_OTHER_PES_H

#include "rookery/base.h"

/* The `lose_pe` of rk__erlang_router. */
void rk__erlang_lose_pe(rk_proc *self, rk_term node, int32_t pe);

#endif
