/* inspect.h: looking at processes and at the runtime. Figures of a running process may lag. */
#ifndef ROOKERY_INSPECT_H
#define ROOKERY_INSPECT_H

#include "base.h"
#include "process.h"

RK_BEGIN_DECLS

/** What a process is doing. One that waits only for a core counts as running. */
typedef enum rk_process_state {
    RK_PROCESS_RUNNING, /**< or ready to */
    RK_PROCESS_WAITING,
    RK_PROCESS_HIBERNATING, /**< waiting with no frames, as an idle server does */
    RK_PROCESS_EXITING
} rk_process_state;

/** One process, as rk_process_info finds it. */
typedef struct rk_process_stats {
    rk_term name;   /**< what it is registered as, or RK_NONE */
    char label[64]; /**< its label, or else the name of its function */
    rk_process_state state;
    bool traps_exits;
    bool has_lanes;
    size_t queue_length;
    size_t memory;    /**< bytes of its record, its heap, and its frames while it waits */
    size_t heap_size; /**< bytes of its heap, with the binaries and resources that it holds */
    uint64_t reductions, minor_collections, major_collections;
    rk_priority priority;
    uint64_t reserved[7];
} rk_process_stats;

/** This PE, as rk_runtime_info finds it. */
typedef struct rk_runtime_stats {
    size_t processes, runnable;
    size_t schedulers;
    size_t threads; /**< that serve schedulers, spares included */
    size_t stacks, atoms;
    size_t memory; /**< bytes in use for processes, heaps, messages and binaries; not for stacks */
    size_t queued; /**< messages, in all mailboxes */
    /* Since the runtime started: */
    uint64_t steals, hand_offs;
    uint64_t evictions;       /**< times that frames were copied out of a stack */
    uint64_t contended_sends; /**< that found their queue locked by another thread */
    uint64_t lane_switches;   /**< on or off */
    /** How many private stacks the option `stacks` and the system's limits allow. */
    size_t max_stacks;
    uint64_t reserved[11];
} rk_runtime_stats;

/** A list of the pids of all local processes. Never yields. */
RK_API rk_term rk_processes(rk_proc *self);

/** Describes the local process `pid`, or returns RK_NOPROC. Never yields. */
RK_API RK_NODISCARD rk_status rk_process_info(rk_proc *self, rk_term pid, rk_process_stats *stats);

/** Describes the runtime, in time linear in the number of processes. Never yields. */
RK_API void rk_runtime_info(rk_proc *self, rk_runtime_stats *stats);

/** What rk_snapshot lists beyond the processes of interest. Zeroed, nothing. */
typedef struct rk_snapshot_options {
    bool tree;          /**< every supervisor and child, and the children's ids */
    bool all_processes; /**< which takes about a kilobyte of heap for each */
    uint64_t reserved[7];
} rk_snapshot_options;

/** What `rookery ps --json` shows, for this PE, as a map with the keys `findings`, `pes`, `groups`,
 * `processes`, `children` and `tables`. `options` may be null. Other processes run meanwhile.
 *
 * It is a blocking call, which takes time linear in the number of processes, and 0.2 s more if any
 * waits for another or has a backlog. An attached thread can make it while every scheduler is
 * stuck.
 */
RK_API rk_term rk_snapshot(rk_proc *self, const rk_snapshot_options *options);

/** Stores a map that describes the local process `pid`, or returns RK_NOPROC. It has the process's
 * state, wait and backtrace, and up to 32 each of its messages, links, monitors and timers. It is a
 * blocking call, which may wait 0.5 s for a process that computes to get a core. */
RK_API RK_NODISCARD rk_status rk_process_snapshot(rk_proc *self, rk_term pid, rk_term *snapshot);

RK_END_DECLS

#endif
