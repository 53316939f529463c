/* supervisor.h: supervisors, with the semantics and the messages of Erlang's.
 *
 *     static const rk_supervisor tree = {
 *         .strategy = RK_REST_FOR_ONE,
 *         .children = RK_CHILDREN({.id = "store", .server = &store, .named = true},
 *                                 {.id = "listener", .run = listener, .arg = "8080"})};
 *
 * A supervisor is a server: rk_server_stop stops it, and its children with it. The calls here that
 * take a `supervisor` term yield, wait for as long as it takes, and can fail as rk_call does.
 */
#ifndef ROOKERY_SUPERVISOR_H
#define ROOKERY_SUPERVISOR_H

#include "base.h"
#include "process.h"
#include "server.h"
#include "time.h"

RK_BEGIN_DECLS

/** Which children are restarted with one that has ended. */
typedef enum rk_strategy {
    RK_ONE_FOR_ONE,  /**< no others */
    RK_ONE_FOR_ALL,  /**< all */
    RK_REST_FOR_ONE, /**< those that come after it */
    RK_DYNAMIC       /**< no others; its one child is a template for rk_supervisor_start_child */
} rk_strategy;

/** When a child is restarted. */
typedef enum rk_restart {
    RK_PERMANENT, /**< always */
    RK_TRANSIENT, /**< unless its reason is `normal`, `shutdown` or `{shutdown, _}` */
    RK_TEMPORARY  /**< never; it is forgotten once it has ended */
} rk_restart;

/** When a supervisor stops its children and ends with `shutdown`, because its work is done. What
 * counts is a significant child that ends by itself and is not restarted. */
typedef enum rk_auto_shutdown {
    RK_NO_AUTO_SHUTDOWN, /**< it has no significant children */
    RK_ANY_SIGNIFICANT,  /**< when one has ended */
    RK_ALL_SIGNIFICANT   /**< when the last has ended */
} rk_auto_shutdown;

/** A child: exactly one of `run`, `server` and `supervisor`. */
typedef struct rk_child {
    const char *id; /**< the name of the atom that it is known by */
    rk_proc_fn *run;
    const rk_server *server;
    const struct rk_supervisor *supervisor;
    const char *arg; /**< its argument in Erlang's syntax; by default the supervisor's own */
    bool named;      /**< register it under its id */
    rk_restart restart;
    /** How long it has between the exit signal `shutdown` and a kill. RK_NO_WAIT kills at once. The
     * default is 5 s, and for a supervisor for ever. */
    rk_time shutdown;
    const rk_spawn_options *options; /**< may be null; `link` and `monitor` are not used */
    /** Its end may end the supervisor; see rk_auto_shutdown. Not for a permanent child. */
    bool significant;
    uint64_t reserved[3];
} rk_child;

/** For `intensity`: give up at the first restart. */
#define RK_NO_RESTARTS (-1)

/** A kind of supervisor. It and all that it points to must outlive its processes, so declare it
 * `static const`; one among the locals of a process without `own_stack` is a `badarg`. */
typedef struct rk_supervisor {
    rk_strategy strategy;
    /** After more than `intensity` restarts within `period` it stops its children, and ends with
     * `shutdown`. The defaults are 1 and 5 s. */
    int32_t intensity;
    rk_time period;
    /** The wait before a child's restart; by default none. It doubles each time, up to
     * `max_backoff` (default 30 s), until the child has once stayed up for `period`. */
    rk_time backoff, max_backoff;
    /** Started in order, and stopped in reverse. A zeroed child ends the array. May be null. */
    const rk_child *children;
    rk_auto_shutdown auto_shutdown;
    uint64_t reserved[7];
} rk_supervisor;

/** An array of children, with its end. In C it is for use at file scope; in a function, declare a
 * static array that ends with a zeroed child. In C++ the array is static, and is filled once. */
#define RK_CHILDREN(...) RK__ARRAY(rk_child, id, __VA_ARGS__)

/* For an older GCC; see time.h. The `##` keeps the items from expanding before RK__ITEMS has them.
 */
#ifdef RK__ITEMS
#undef RK_CHILDREN
#define RK_CHILDREN RK__IF_IN_LIST(RK__INNER_CHILDREN, RK__OUTER_CHILDREN)
#define RK__OUTER_CHILDREN(...) ((const rk_child[]){RK__ITEMS(, ##__VA_ARGS__), {.id = NULL}})
#define RK__INNER_CHILDREN(...) RK__ARRAY(rk_child, id, __VA_ARGS__)
#endif

/** Starts a supervisor and its children, as rk_server_start does. If a child cannot start, those
 * before it are stopped, and the reason is `{shutdown, {failed_to_start_child, Id, Reason}}`. */
RK_API RK_NODISCARD rk_status rk_supervisor_start(rk_proc *self, const rk_supervisor *supervisor,
                                                  rk_term arg, const rk_spawn_options *options,
                                                  rk_term *pid);

/** As rk_supervisor_start with a link, but returns the pid, or ends `self` with the reason. */
RK_API rk_term rk_supervisor_start_link(rk_proc *self, const rk_supervisor *supervisor,
                                        rk_term arg);

/** Starts one more child of an RK_DYNAMIC supervisor, with `arg`, or the template's if that is
 * RK_NONE. `pid` may be null, and gets RK_NONE after RK_IGNORE. Fails with RK_EXITED and the
 * child's reason, RK_EXISTS, RK_LIMIT or RK_NO_MEMORY; with RK_INVALID for another strategy. */
RK_API RK_NODISCARD rk_status rk_supervisor_start_child(rk_proc *self, rk_term supervisor,
                                                        rk_term arg, rk_term *pid);

/** Adds a copy of `child` after the others of a local supervisor that is not RK_DYNAMIC, and starts
 * it. `id` and `arg` may be any terms, and unless RK_NONE they replace the child's own. Fails as
 * rk_supervisor_start_child does; RK_EXISTS means that the id or the name is in use. */
RK_API RK_NODISCARD rk_status rk_supervisor_add_child(rk_proc *self, rk_term supervisor, rk_term id,
                                                      const rk_child *child, rk_term arg,
                                                      rk_term *pid);

/** Stops the child `id`, or for RK_DYNAMIC the child with that pid. Fails with RK_NOT_FOUND. */
RK_API RK_NODISCARD rk_status rk_supervisor_terminate_child(rk_proc *self, rk_term supervisor,
                                                            rk_term id);

/** Starts a stopped child again, or forgets it. They fail with RK_NOT_FOUND; with RK_EXISTS and
 * `running` or `restarting`; with RK_INVALID for RK_DYNAMIC; and as a start does. */
RK_API RK_NODISCARD rk_status rk_supervisor_restart_child(rk_proc *self, rk_term supervisor,
                                                          rk_term id, rk_term *pid);
RK_API RK_NODISCARD rk_status rk_supervisor_delete_child(rk_proc *self, rk_term supervisor,
                                                         rk_term id);

/** A list of `{Id, Child, Type, []}`, the last child first. Child is a pid, `restarting` or
 * `undefined`; Type is `worker` or `supervisor`. A dynamic child's Id is `undefined`. */
RK_API RK_NODISCARD rk_status rk_supervisor_which_children(rk_proc *self, rk_term supervisor,
                                                           rk_term *children);

/** The children that a supervisor knows, those that are running, and those of each type. */
typedef struct rk_child_counts {
    size_t specs, active, supervisors, workers;
    uint64_t reserved[4];
} rk_child_counts;

/** Counts its children. */
RK_API RK_NODISCARD rk_status rk_supervisor_count_children(rk_proc *self, rk_term supervisor,
                                                           rk_child_counts *counts);

RK_END_DECLS

#endif
