/* monitors.h: the monitors that resources have of processes. */
#ifndef RK_NIF_MONITORS_H
#define RK_NIF_MONITORS_H

#include "resources.h"

/* Runs the `down` callback of every monitor of `pid`, which has ended. Yields. */
void rk__nif_monitors_fire(rk_proc *self, rk_term pid);

/* Drops the monitors of a resource that has lost its last reference. Any thread may call. */
void rk__nif_monitors_forget(rk__nif_resource *resource);

#endif
