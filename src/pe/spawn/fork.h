/* fork.h: RFORK, which starts a process on a PE. */
#ifndef RK_PE_SPAWN_FORK_H
#define RK_PE_SPAWN_FORK_H

#include "pe/port/inport.h"

rk__pe_handler rk__on_rfork;

/* Does what the body of an RFORK asks, or else fails its channel. Yields. */
void rk__fork_here(rk_proc *self, rk_term request);

/* Asks the inport that `proxy` stands for to forward its value or its stream. Any thread may
 * call. */
void rk__fetch(rk__inport *proxy);

#endif
