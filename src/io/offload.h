/* offload.h: bounded pools of threads, for calls that block. */
#ifndef RK_IO_OFFLOAD_H
#define RK_IO_OFFLOAD_H

#include "rookery/system.h"

/* The pools that always exist. */
typedef enum {
    RK_POOL_OF_CALLS,
    RK_POOL_OF_LOOKUPS,
    RK_OFFLOAD_POOLS
} rk__offload_pool;

/* `threads` is the bound of each of those pools. No thread starts until it is needed. */
void rk__offload_start(unsigned threads);

/* Joins the threads of every pool, and frees the pools that have names. No process is left. */
void rk__offload_stop(void);

/* As rk_offload. */
rk_status rk__offload(rk_proc *self, rk__offload_pool which, rk_offload_fn *fn, rk_term arg,
                      rk_time timeout, rk_term *result);

#endif
