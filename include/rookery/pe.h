/* pe.h: one program on many processing elements.
 *
 * A PE is one OS process running this executable. `ROOKERY_PES=4 ./program` or
 * `mpirun -n 4 ./program` launches four, and a plain `./program` is one. Pids, sends, links,
 * monitors, aliases and calls work between PEs as they do within one, except that a resource cannot
 * leave its PE: trying ends the sender with `badarg`.
 */
#ifndef ROOKERY_PE_H
#define ROOKERY_PE_H

#include "base.h"
#include "process.h"
#include "time.h"

RK_BEGIN_DECLS

/** The number of a PE. Those launched together count from zero, and `app` runs on PE 0. Workers
 * have higher numbers, which are never used again. */
typedef int32_t rk_pe;

/** Where a call takes a PE to run something on, these pick one of those launched. */
enum {
    RK_PE_NEXT = -1,  /**< each in turn, starting after the caller's */
    RK_PE_RANDOM = -2 /**< any, with equal chances */
};

/** The caller's PE, and how many were launched, which leaves workers out. Any thread may call. */
RK_API rk_pe rk_pe_self(void);
RK_API rk_pe rk_pe_count(void);

/** The PE that `pid` runs on; -1 if it is on an Erlang node. */
RK_API rk_pe rk_pe_of(rk_term pid);

/** The atom that stands for `pe` in `{Name, Node}`, to reach a name that is registered there. */
RK_API rk_term rk_pe_node(rk_pe pe);

/** Why `pe` is gone: `killed`, `{signal, Number}`, `{status, Number}`, `timeout` if it froze, or
 * `noconnection`; RK_NONE while it is not known to be. It is set before existing links and monitors
 * to it fire, which they do with `noconnection`. For a worker, it becomes `noconnection` once 4,096
 * more have ended. */
RK_API rk_term rk_pe_exit_reason(rk_proc *self, rk_pe pe);

/* Functions cross PEs by name */

/** Lets other PEs run `fn`, a function of any type. Write it at file scope, after the function:
 *
 *     static void worker(rk_proc *self, rk_term arg) { ... }
 *     RK_REGISTER(worker);
 *
 * The name includes the file's, so static functions do not clash. */
#define RK_REGISTER(fn)                                                                            \
    __attribute__((constructor)) static void rk__register_##fn(void) {                             \
        rk_register_function(#fn "@" __FILE__, (rk_any_fn *)(fn));                                 \
    }                                                                                              \
    struct rk__takes_a_semicolon

/** A function of any type, cast to this one. */
typedef void rk_any_fn(void);

/** What RK_REGISTER calls. Every PE must make the same call before the function is run there:
 * before rk_main, or in the initialiser. `name` is copied. Any thread may call. Returns false if
 * memory has run out, or the name is another function's. */
RK_API bool rk_register_function(const char *name, rk_any_fn *fn);

/* Spawning */

/** As rk_spawn, on `pe`. `fn` must be registered, even if that is the caller's PE. Waits for the
 * pid. Ends `self` with `{noconnection, {pe_down, Pe, Cause}}` if the PE is gone.
 *
 * If `arg` is a channel, or a tuple or list with channels as elements, the process answers for
 * them: any that has no writer yet fails if the process crashes or its PE dies. */
RK_API rk_term rk_spawn_on(rk_proc *self, rk_pe pe, rk_proc_fn *fn, rk_term arg);

/** As rk_try_spawn, on `pe`: `options`, which may be null, can link and monitor the process, and
 * name it there. Also fails with RK_NOCONNECTION, RK_CANCELLED, RK_NOT_FOUND if `fn` is not
 * registered there, and RK_EXITED if the process ended before it could run `fn`. */
RK_API RK_NODISCARD rk_status rk_try_spawn_on(rk_proc *self, rk_pe pe, rk_proc_fn *fn, rk_term arg,
                                              const rk_spawn_options *options, rk_term *pid);

/* Workers: PEs on this machine that contain code which may crash, hang or not be thread-safe */

/** How to start a worker. Zeroed, it gives the defaults. */
typedef struct rk_worker_options {
    uint32_t schedulers; /**< default 1 */
    rk_time timeout;     /**< a duration in which to start and run the initialiser; default 30 s */
    uint64_t reserved[8];
} rk_worker_options;

/** Starts this executable again as a new PE, which every PE can reach, and waits until it is ready.
 * It ends with the caller's PE at the latest. `options` may be null. Yields. Fails with RK_SYSTEM,
 * RK_TIMEOUT, RK_CANCELLED, RK_LIMIT, RK_EXITED if it ended while starting, or RK_UNSUPPORTED if
 * the caller's PE is a worker or was not started by rk_main. */
RK_API RK_NODISCARD rk_status rk_worker_start(rk_proc *self, const rk_worker_options *options,
                                              rk_pe *worker);

/** Ends a worker of the caller's PE with SIGKILL, and waits until it is gone. Returns false if it
 * had already ended. Yields. */
RK_API bool rk_worker_kill(rk_proc *self, rk_pe worker);

/** Kills `*worker` if it still runs, starts another with the same options, and stores its number,
 * which is a new one. Fails as rk_worker_start. */
RK_API RK_NODISCARD rk_status rk_worker_restart(rk_proc *self, rk_pe *worker);

RK_END_DECLS

#endif
