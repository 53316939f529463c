/* children.h: a supervisor's children: finding, starting and stopping them, in constant time each.
 *
 * Only the supervisor's process calls these functions, and all but the look-ups may wait.
 */
#ifndef RK_BEHAVIOUR_CHILDREN_H
#define RK_BEHAVIOUR_CHILDREN_H

#include "process/process.h"
#include "rookery/supervisor.h"

typedef enum {
    RK_CHILD_STOPPED,
    RK_CHILD_RUNNING,
    RK_CHILD_DELAYED, /* it is to be started when its back-off is over */
    RK_CHILD_FAILED   /* it did not start, which calls for another restart */
} rk__child_state;

typedef struct {
    rk_term id, arg, holder; /* roots; `holder` is the resource that `spec` lies in, if any */
    const rk_child *spec;
    rk__node node;
    rk_term key;      /* its pid; while it restarts, its last pid or else a reference */
    rk_term timer;    /* of its back-off */
    rk_term last_pid; /* for telemetry, which says what a restart replaces */
    rk__child_state state;
    int64_t started, backoff;
} rk__child;

typedef struct {
    rk_term ids; /* a root: a map from each id to its rk__child; not used by dynamic children */
    rk__list list;
    /* From each key to its rk__child. A running dynamic child whose argument is an immediate, or is
     * not needed again, has that or RK_NONE here instead, and no rk__child until it is found. */
    rk__table keys;
    const rk_child *pattern; /* of dynamic children; else null */
    size_t restarting;
} rk__children;

static inline rk__child *rk__child_at(rk__node *node) {
    return node ? RK_CONTAINER_OF(node, rk__child, node) : NULL;
}

static inline bool rk__child_is_restarting(const rk__child *child) {
    return child->state == RK_CHILD_DELAYED || child->state == RK_CHILD_FAILED;
}

/* Adds a stopped child after the others. */
rk__child *rk__child_add(rk_proc *self, rk__children *all, const rk_child *spec, rk_term id,
                         rk_term arg);

/* Forgets a child that is stopped. */
void rk__child_remove(rk_proc *self, rk__children *all, rk__child *child);

/* Forgets a child that is stopped, unless it may be started again. */
void rk__child_retire(rk_proc *self, rk__children *all, rk__child *child);

/* Null if there is none. */
rk__child *rk__child_by_id(const rk__children *all, rk_term id);
rk__child *rk__child_by_key(rk_proc *self, rk__children *all, rk_term key);

/* A child's pid, `restarting` or `undefined`, from its record or from its entry in `keys`. */
rk_term rk__child_status(const rk__child *child);
rk_term rk__child_status_at(const rk__entry *entry);

/* Starts a child that is not running. Fails as rk_server_start does, and changes nothing then. */
rk_status rk__child_start(rk_proc *self, rk__children *all, rk__child *child);

/* Drops the rk__child of a dynamic child that has just started, if its entry in `keys` can hold all
 * that a restart needs. */
void rk__child_compact(rk_proc *self, rk__children *all, rk__child *child);

/* Notes that a child is not running. It keeps or gets a key unless `state` is RK_CHILD_STOPPED. */
void rk__child_mark(rk_proc *self, rk__children *all, rk__child *child, rk__child_state state);

/* Stops a child in any state, waits until it has ended, and retires it. `for_restart` says that
 * it will be started again, unless it is temporary. */
void rk__child_terminate(rk_proc *self, rk__children *all, rk__child *child, bool for_restart);

/* For a supervisor that is ending: stops them in reverse order, or dynamic ones all at once. */
void rk__children_stop(rk_proc *self, rk__children *all);
void rk__children_free(rk_proc *self, rk__children *all);

/* Logs what has become of a child. */
void rk__child_report(rk_proc *self, const char *what, rk_term id, rk_term pid, rk_term reason);

#endif
