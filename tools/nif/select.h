/* select.h: enif_select. */
#ifndef RK_NIF_SELECT_H
#define RK_NIF_SELECT_H

#include "interface.h"

/* Starts the process that reports ready descriptors. */
void rk__nif_select_start(rk_proc *self);

#endif
