/* inspector.h: the threads that answer the `rookery` command. See protocol.h. */
#ifndef RK_INSPECT_INSPECTOR_H
#define RK_INSPECT_INSPECTOR_H

#include "inspect/protocol.h"

/* A failure is logged, and the program goes on without an inspector. */
void rk__inspector_start(void);

/* Hangs up on every client, and waits for its handler to return. */
void rk__inspector_stop(void);

typedef struct rk__client rk__client;

/* Answers one request, on a thread that serves only this client and is no process. It may block.
 * Returns null, or the text of an error. */
typedef const char *rk__request_handler(rk__client *client, const void *request, size_t size);

/* Parts are buffered until the handler returns or waits. The sink refuses them once the client has
 * gone, and blocks while the client does not read: so hold no lock. */
rk__part_sink *rk__client_sink(rk__client *client);

/* Sends what is buffered, and waits until `deadline`, on the clock of rk__os_now. Returns false as
 * soon as the client closes its side or sends more, or the runtime stops. */
bool rk__client_wait(rk__client *client, int64_t deadline);

#endif
