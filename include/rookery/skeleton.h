/* skeleton.h: parallel patterns, which run unchanged on one PE's cores or on many PEs.
 *
 * Every function that is given to a skeleton must be registered with RK_REGISTER. It runs in
 * another process, with copies of its terms. No skeleton touches its caller's mailbox or links, and
 * each ends with its caller, except a pipeline whose output others hold. Unless it says otherwise,
 * a call here yields.
 */
#ifndef ROOKERY_SKELETON_H
#define ROOKERY_SKELETON_H

#include "base.h"
#include "pe.h"
#include "time.h"

RK_BEGIN_DECLS

/* Maps and pools. Their `items` are a list, or a stream, which is read only as fast as it is used.
 * `options` may be null. An item may be run more than once if its worker is lost, but it has one
 * result. */

/** Returns the result for `item`. `shared` is that of the options. It fails by ending `self`, with
 * rk_exit for example: whatever it returns, `{error, Why}` too, is a success. */
typedef rk_term rk_item_fn(rk_proc *self, rk_term item, rk_term shared);

/** Returns the result of `task`, or RK_NONE if it has none. It may put further tasks on the list
 * `*more`, which starts empty; they count only once it has returned. */
typedef rk_term rk_task_fn(rk_proc *self, rk_term task, rk_term shared, rk_term *more);

/** Returns what two terms come to together. */
typedef rk_term rk_combine_fn(rk_proc *self, rk_term left, rk_term right, rk_term shared);

/** The most that `prefetch` may be. */
#define RK_MAX_PREFETCH 16

/** Zeroed, it gives the defaults. */
typedef struct rk_job_options {
    rk_term shared;       /**< input that every item needs; it is sent to each PE once */
    rk_time item_timeout; /**< a duration, after which an item is stopped and has failed */
    uint32_t retries;     /**< how often an item that fails is tried again */
    bool unordered;       /**< give results as they finish, and not in the order of the items */
    /** Give each worker an OS process of its own, which is replaced if an item crashes it or cannot
     * be stopped. No item then runs in a PE that was launched. */
    bool isolate;
    uint32_t workers;  /**< on each PE; by default one for each of its schedulers */
    uint32_t prefetch; /**< batches that a worker holds, the running one included; by default 3
                            while they are quick, and otherwise 1 */
    size_t batch;      /**< the most items in one message; default 1024 */
    size_t window;     /**< how far a job may run ahead of its reader, and of an unfinished item
                            whose result is due; by default some thousands of items */
    const rk_pe *pes;  /**< `pe_count` PEs to work on; by default all that were launched */
    size_t pe_count;
    /** A duration to wait before an item that has failed is tried again. It doubles for each later
     * try, up to 32 times as long. RK_NO_WAIT is none, and RK_FOREVER is refused. By default 100 ms
     * after a timeout, and none after other failures. */
    rk_time backoff;
    uint64_t reserved[6];
} rk_job_options;

/* In one call. These four wait for the whole result. They fail with RK_CANCELLED, or with RK_EXITED
 * and one of these as rk_reason, and then stop the rest of the work:
 *   {item_failed, Item, Reason}  an item has used up its retries;
 *   {input_failed, Reason}       the stream of items failed;
 *   {no_workers, Reason}         no PE is left that can run one.
 */

/** Stores the list of what `fn` returns for each item. */
RK_API RK_NODISCARD rk_status rk_parallel_map(rk_proc *self, rk_item_fn *fn, rk_term items,
                                              const rk_job_options *options, rk_term *results);

/** Stores what `initial` and the results of `fn` come to, from left to right. `combine` must be
 * associative: each worker applies it to its own results, and the caller's PE to theirs. */
RK_API RK_NODISCARD rk_status rk_parallel_reduce(rk_proc *self, rk_item_fn *fn,
                                                 rk_combine_fn *combine, rk_term initial,
                                                 rk_term items, const rk_job_options *options,
                                                 rk_term *result);

/** Runs `tasks` and all that they make, the newest first, and stores the list of their results, in
 * no set order. */
RK_API RK_NODISCARD rk_status rk_work_pool(rk_proc *self, rk_task_fn *fn, rk_term tasks,
                                           const rk_job_options *options, rk_term *results);

/** Stores the solution of `problem`. `divide` either returns a problem's solution, or lists its
 * parts in `*more`. In that case the solution is what `combine` makes of what `divide` returned
 * (`left`, which may be RK_NONE) and the list of the parts' solutions, in order (`right`). Parts
 * move to other workers only once they prove large, so no threshold is needed. */
RK_API RK_NODISCARD rk_status rk_divide_and_conquer(rk_proc *self, rk_task_fn *divide,
                                                    rk_combine_fn *combine, rk_term problem,
                                                    const rk_job_options *options,
                                                    rk_term *solution);

/* Jobs: maps and pools that run while their owner reads the results. An item that fails is one of
 * those, and the rest go on. A job is a term, which any process of the owner's PE can use. It ends
 * when it is done, cancelled or dropped by all that hold it, and when its owner ends. */

/** Starts a job that `self` owns. The order of a pool is that of one worker with a queue: the tasks
 * given, then those that the first one made, and so on. */
RK_API rk_term rk_job_map(rk_proc *self, rk_item_fn *fn, rk_term items,
                          const rk_job_options *options);
RK_API rk_term rk_job_pool(rk_proc *self, rk_task_fn *fn, rk_term tasks,
                           const rk_job_options *options);

/** What became of one item. Keep it in a local variable. */
typedef struct rk_job_result {
    size_t index;  /**< its place among the items, from 0; in a pool, among the tasks started */
    rk_term value; /**< RK_NONE if it failed */
    rk_term item;  /**< RK_NONE unless it failed */
    /** If it failed: its worker's exit reason, `timeout`, or `{pe_down, Pe, Cause}`. */
    rk_term reason;
    uint64_t reserved[4];
} rk_job_result;

/** Takes the next result. Fails with RK_CLOSED after the last, RK_TIMEOUT or RK_CANCELLED; or, once
 * the results before it are taken, with RK_EXITED and `cancelled`, `shutdown` (the owner has
 * ended), `{input_failed, Reason}` or `{no_workers, Reason}`. */
RK_API RK_NODISCARD rk_status rk_job_next(rk_proc *self, rk_term job, rk_time timeout,
                                          rk_job_result *result);

/** The stream that rk_job_next reads, for rk_await_any or a pipeline. Its elements are
 * `{ok, Index, Value}` and `{error, Index, Item, Reason}`. Never yields. */
RK_API rk_term rk_job_stream(rk_term job);

/** Counts of items, which may lag a little while the job runs. */
typedef struct rk_job_stats {
    size_t total;   /**< known so far: it grows with a stream, and with tasks that make tasks */
    size_t running; /**< that workers hold */
    size_t succeeded, failed;
    size_t retried; /**< times that an item was tried again, after it failed or its PE was lost */
    size_t workers; /**< that the job has now */
    uint64_t reserved[6];
} rk_job_stats;

/** Says how far the job has got. Never yields. */
RK_API void rk_job_info(rk_term job, rk_job_stats *stats);

/** Has the job start nothing more and kill its workers. Does not wait for that. */
RK_API void rk_job_cancel(rk_proc *self, rk_term job);

/* Pipelines */

/** Reads the stream `input`, and puts to the channel `output`. When it returns, `output` ends as
 * `input` did: so a failure is passed on, unless the stage has closed `output` itself. */
typedef void rk_stage_fn(rk_proc *self, rk_term input, rk_term output, rk_term arg);

/** Set one of `each` and `run`. */
typedef struct rk_stage {
    rk_item_fn *each; /**< turns one element into one, or drops it by returning RK_NONE */
    rk_stage_fn *run; /**< does anything else */
    rk_term arg;      /**< the last argument of either */
    size_t window;    /**< of its output, as in rk_port_options */
    uint64_t reserved[4];
} rk_stage;

/** Starts `count` stages, each on the next PE from the caller's on, and returns the output of the
 * last, a stream. `input` is a list, a stream, or RK_NONE if the first stage needs none. A stage
 * ends when its output is closed or dropped, and one that crashes fails the streams after it. */
RK_API rk_term rk_pipeline(rk_proc *self, rk_term input, size_t count, const rk_stage *stages);

/* Rings and tori: a process for each input, with a stream straight to and from each neighbour. What
 * a node puts to `to_next` is the next one's `from_previous`, and so on. Its channels close when it
 * returns. The calls wait for every node, and fail with RK_CANCELLED, or with RK_EXITED and
 * `{node_failed, Index, Reason}`, when the others are killed. Index counts row by row, from 0. */

/** A node's place in its ring. */
typedef struct rk_ring_node {
    size_t index, size;
    rk_term from_previous, from_next; /**< streams */
    rk_term to_previous, to_next;     /**< channels */
    uint64_t reserved[4];
} rk_ring_node;

/** The body of a node of a ring. It returns that node's result. */
typedef rk_term rk_ring_fn(rk_proc *self, const rk_ring_node *node, rk_term input);

/** Stores the list of what `fn` returns for each of the list `inputs`. */
RK_API RK_NODISCARD rk_status rk_ring(rk_proc *self, rk_ring_fn *fn, rk_term inputs,
                                      rk_term *results);

/** A node's place in its torus. */
typedef struct rk_torus_node {
    size_t row, column, rows, columns;
    rk_term from_left, from_right, from_above, from_below; /**< streams */
    rk_term to_left, to_right, to_above, to_below;         /**< channels */
    uint64_t reserved[4];
} rk_torus_node;

/** The body of a node of a torus. It returns that node's result. */
typedef rk_term rk_torus_fn(rk_proc *self, const rk_torus_node *node, rk_term input);

/** As rk_ring. `inputs` is a list of rows, which are lists of one length; so is `results`. */
RK_API RK_NODISCARD rk_status rk_torus(rk_proc *self, rk_torus_fn *fn, rk_term inputs,
                                       rk_term *results);

RK_END_DECLS

#endif
