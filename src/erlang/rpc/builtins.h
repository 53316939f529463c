/* builtins.h: the functions of the module `erlang` that tools call first. They only read. */
#ifndef RK_ERLANG_RPC_BUILTINS_H
#define RK_ERLANG_RPC_BUILTINS_H

#include "erlang/rpc/calls.h"

/* The handler of such a function, or null. The three terms may be anything. */
rk__call_handler *rk__builtin(rk_term module, rk_term function, rk_term args);

#endif
