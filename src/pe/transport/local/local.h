/* local.h: launching PEs on this machine, each with a socket to every other. */
#ifndef RK_PE_TRANSPORT_LOCAL_LOCAL_H
#define RK_PE_TRANSPORT_LOCAL_LOCAL_H

#include "pe/transport/local/child.h"

/* Both return an errno, or zero. The session says which PE this is, and the routes are open. */

/* On PE 0: starts the others, which end with the calling thread at the latest. */
int rk__local_launch(void);

/* On a child, a worker too: takes its sockets. */
int rk__local_join(const rk__launch_info *launch);

#endif
