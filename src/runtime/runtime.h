/* runtime.h: the one running runtime. */
#ifndef RK_RUNTIME_RUNTIME_H
#define RK_RUNTIME_RUNTIME_H

#include "rookery/runtime.h"

#include <stdatomic.h>

/* The atomics are sequentially consistent. */
struct rk_runtime {
    rk_options options;         /* as settled */
    _Atomic bool claimed;       /* from the start of rk_start to the end of rk_join */
    _Atomic bool decided;       /* whoever sets it first gives the status */
    int status;                 /* written before `stopping` is set */
    _Atomic uint32_t stopping;  /* a futex */
    _Atomic uint32_t quiet;     /* a futex: while stopping, every process waits for ever */
    _Atomic unsigned attaching; /* threads that are inside rk_attach */
};

/* rk_start, for a host or for a `program` that rk_main runs, which may be one PE of several. */
rk_status rk__start(const rk_options *options, bool program, rk_runtime **runtime);

/* The two halves of rk_join. The scheduler's first hold must be released before the second. */
void rk__await_stop(rk_runtime *runtime);
int rk__shut_down(rk_runtime *runtime);

/* Ends every process, in two steps with a grace period each. False if some would not end. */
bool rk__end_processes(rk_runtime *runtime);

#endif
