/* messages.h: sending to Erlang from outside a call. */
#ifndef RK_NIF_MESSAGES_H
#define RK_NIF_MESSAGES_H

#include "interface.h"

/* Starts the *courier*: the process that sends for threads and callbacks, in the order asked. */
void rk__nif_messages_start(rk_proc *self);

/* Has the courier send a copy of `message`, whose resources `to` then holds. Any thread may call.
 */
void rk__nif_post(rk_term to, rk_term message);

/* Waits until the courier has sent all that it has been given so far. Yields. */
void rk__nif_await_courier(rk_proc *self);

#endif
