/* call.h: serving a call from Erlang. */
#ifndef RK_NIF_CALL_H
#define RK_NIF_CALL_H

#include "erlang/rpc/calls.h"

/* Serves the functions of the loaded libraries, and those of the module `rookery_nif`. */
rk__call_handler rk__nif_serve;

#endif
