/* runtime.h: starting and stopping the runtime, and using it from a host program's threads. */
#ifndef ROOKERY_RUNTIME_H
#define ROOKERY_RUNTIME_H

#include "base.h"
#include "log.h"
#include "process.h"
#include "telemetry.h"
#include "time.h"

RK_BEGIN_DECLS

/** A running runtime. An OS process has at most one at a time. */
typedef struct rk_runtime rk_runtime;

/** The runtime's settings. A zero takes the default. A `ROOKERY_*` variable overrides its field,
 * and one with an unknown name is warned of. */
typedef struct rk_options {
    uint32_t schedulers;      /**< default: the cores that affinity and cgroup quota allow */
    uint32_t spare_threads;   /**< threads that take over from one in a long stretch; default 32 */
    uint32_t offload_threads; /**< the most threads that run calls of rk_offload; default 16 */
    size_t max_processes;     /**< default 2^25 */
    size_t max_atoms;         /**< default 2^20 */
    size_t stacks;        /**< the most private stacks; default 65,536, SIZE_MAX for unlimited */
    size_t stack_size;    /**< bytes; default 1 MiB */
    rk_heap_options heap; /**< defaults for every process */
    rk_queue_mode queue_mode; /**< default on_heap */
    rk_lanes lanes;           /**< default adaptive */
    size_t mailbox_warning;   /**< the length at which a mailbox is first reported; default 10^6 */
    rk_time long_stretch;     /**< time without a yield point that is reported; default 1 s */
    rk_time grace;            /**< for each step of a shutdown, as for a whole tree; default 5 s */
    rk_log_level log_level;   /**< default info */
    uint32_t log_rate;        /**< entries of a level a second, and in one burst; default 200 */
    uint64_t seed;       /**< run on one thread, in an order drawn from this, on a virtual clock */
    uint64_t seed_kills; /**< with a seed: kill a random process about once in this many steps */
    bool stress;         /**< collect at every allocation, verify heaps, share stacks */
    bool no_fault_handler;   /**< install no handler for hardware faults */
    bool ignore_environment; /**< read no `ROOKERY_*` variable */
    bool ignore_launcher;    /**< under mpirun or srun, run each copy as a program of its own */
    uint32_t pes;            /**< the PEs that rk_main starts on this machine; default 1 */
    /** For rk_main: runs to its end on each PE, before `app` or any message. */
    rk_proc_fn *pe_init;
    rk_telemetry_options telemetry; /**< default: record nothing */
    bool no_guard_regions;          /**< guard stacks with `mprotect`, as on Linux before 6.13 */
    bool log_times;                 /**< start each entry on standard error with its time */
    bool no_inspector;              /**< open no socket for `rookery ps` and the like */
    /** The most threads, beyond `spare_threads`, for processes that are asleep in C; default
     * 10,000, or none if `spare_threads` is set. */
    uint32_t blocking_threads;
    /** The silence after which a PE or a worker counts as frozen, and is given up; default 20 s.
     * RK_FOREVER lets a debugger hold one. */
    rk_time pe_timeout;
    uint64_t reserved[29];
} rk_options;

/** Runs a program: starts a runtime, runs `app` with the arguments as a list of binaries (without
 * the program's name), then stops. Returns 0 if `app` ended normally, the status given to rk_halt,
 * 2 if the runtime could not start, and otherwise 1. Every PE runs `main` as far as this call, but
 * only PE 0 runs `app` and returns: the others call `exit`. */
RK_API int rk_main(int argc, char **argv, rk_proc_fn *app);

/** As rk_main, with `options`, which may be null. */
RK_API int rk_main_with(int argc, char **argv, rk_proc_fn *app, const rk_options *options);

/** Starts a runtime with no processes. A failure is also logged, with its cause: RK_INVALID for a
 * bad option, RK_EXISTS if one is running, RK_NO_MEMORY or RK_SYSTEM. */
RK_API RK_NODISCARD rk_status rk_start(const rk_options *options, rk_runtime **runtime);

/** Begins shutdown, and returns at once. The first `status` given is what rk_join returns. Any
 * thread or process may call. */
RK_API void rk_stop(rk_runtime *runtime, int status);

/** Waits for rk_stop or rk_halt, ends every process, frees the runtime and returns the status.
 * Call once, from a thread that is not attached. */
RK_API int rk_join(rk_runtime *runtime);

/** The runtime that `self` runs in, for a thread to attach to. */
RK_API rk_runtime *rk_runtime_of(rk_proc *self);

/** Stops the runtime with `status`, and ends `self`. */
RK_API RK_NORETURN void rk_halt(rk_proc *self, int status);

/** Makes the calling thread a process, until rk_detach or its exit. It can make any call that takes
 * `self`; waits block the thread. It starts with rk_unwind_on_kill on. Whatever else would end a
 * process, such as rk_exit or a `badarg`, ends the thread too. Returns RK_EXISTS if the thread is
 * already a process's, RK_CANCELLED if the runtime is stopping, RK_LIMIT or RK_NO_MEMORY. */
RK_API RK_NODISCARD rk_status rk_attach(rk_runtime *runtime, rk_proc **self);

/** Ends the process of an attached thread, normally. Its terms become invalid. */
RK_API void rk_detach(rk_proc *self);

RK_END_DECLS

#endif
