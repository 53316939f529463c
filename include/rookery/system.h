/* system.h: descriptors, OS signals and blocking calls, without holding up a scheduler. */
#ifndef ROOKERY_SYSTEM_H
#define ROOKERY_SYSTEM_H

#include "base.h"
#include "time.h"

RK_BEGIN_DECLS

/* Descriptors. They stay the caller's, which should make them non-blocking, and end its waits
 * before it closes them. Any number of processes may wait on one. An error or a hang-up counts as
 * readable and writable, since the next read or write reports it. */

/** The bits of `events`. */
enum {
    RK_READABLE = 1,
    RK_WRITABLE = 2
};

/** Waits until `fd` is one of `events`, and stores which in `ready`, which may be null. Yields.
 * Fails with RK_TIMEOUT, RK_CANCELLED, or as a socket does: with `ebadf`, say. */
RK_API RK_NODISCARD rk_status rk_fd_wait(rk_proc *self, int fd, unsigned events, rk_time timeout,
                                         unsigned *ready);

/** Has `{ready, Fd, Events}` sent to `self` once, when `fd` is one of `events`. It replaces an
 * earlier request of `self` for `fd`. */
RK_API RK_NODISCARD rk_status rk_fd_notify(rk_proc *self, int fd, unsigned events);

/** Withdraws that request, as ending does. Returns false if there was none: the message may then be
 * in the mailbox. */
RK_API bool rk_fd_cancel(rk_proc *self, int fd);

/* OS signals */

/** Has `{signal, Number}` sent to `self` whenever the OS process gets the signal `number`, until
 * `self` unsubscribes or ends. A handler is installed for as long as the signal has subscribers; it
 * also calls the host's, if there was one. Returns RK_INVALID for a signal that cannot be caught or
 * that reports a hardware fault.
 *
 * The subscription of a supervised process outlives it, for as long as it is to be restarted. A
 * signal that comes meanwhile is kept, and is sent when the new process subscribes. */
RK_API RK_NODISCARD rk_status rk_signal_subscribe(rk_proc *self, int number);

/** Returns whether `self` was subscribed. */
RK_API bool rk_signal_unsubscribe(rk_proc *self, int number);

/* Blocking calls */

/** Work that may block its thread. `self` is a process made for this one call. */
typedef rk_term rk_offload_fn(rk_proc *self, rk_term arg);

/** Runs `fn` with a copy of `arg` on one of rk_options.offload_threads threads, and stores a copy
 * of what it returns in `result`, which may be null. Either term may be RK_NONE. Yields.
 *
 * While every thread is busy, calls wait in the order they came. If `fn` exits or fails, this
 * returns RK_EXITED, with that reason. If the time runs out or `self` is killed, this returns at
 * once: `fn` never starts, or else sees rk_cancelled, keeps its thread until it returns, and has
 * its result dropped. Returns RK_SYSTEM if no thread can be started. */
RK_API RK_NODISCARD rk_status rk_offload(rk_proc *self, rk_offload_fn *fn, rk_term arg,
                                         rk_time timeout, rk_term *result);

/** A pool of threads of its own, for one kind of call. */
typedef struct rk_offload_pool_options {
    /** The most there can be, up to 4,096; default: rk_options.offload_threads. */
    uint32_t threads;
    /** Runs on each thread before its first call, in that call's process, and returns the thread's
     * state. If it exits, that call returns RK_EXITED and the next gets a new thread. May be null.
     */
    void *(*start)(rk_proc *self, void *context);
    /** Runs on each thread that has a state, as it ends: when a call exits or fails, or when the
     * runtime stops. It must not make calls that take an rk_proc. May be null. */
    void (*stop)(void *state);
    /** For `start`, and the state if there is no `start`. It must last as long as the pool: a local
     * variable of a process is a `badarg`, unless that was spawned with `own_stack`. */
    void *context;
    uint64_t reserved[6];
} rk_offload_pool_options;

/** Declares the pool `name`, an atom, which lasts until the runtime stops. `options` may be null.
 * Threads start as they are needed. Declaring a pool again with the same options does nothing, so a
 * server can do it in `init`; with other options it returns RK_EXISTS. */
RK_API RK_NODISCARD rk_status rk_offload_pool(rk_proc *self, rk_term name,
                                              const rk_offload_pool_options *options);

/** As rk_offload, on the pool of that name. Returns RK_NOT_FOUND if there is none. */
RK_API RK_NODISCARD rk_status rk_offload_to(rk_proc *self, rk_term pool, rk_offload_fn *fn,
                                            rk_term arg, rk_time timeout, rk_term *result);

/** For an offloaded function: the state of the thread that it runs on. Null under rk_offload. */
RK_API void *rk_offload_state(rk_proc *self);

RK_END_DECLS

#endif
