/* supervisor.c: the supervisor, which is a server: how it starts, restarts its children and ends.
 *
 * Design: docs/design/servers.md.
 */
#include "behaviour/supervisor.h"

#include "behaviour/children.h"
#include "behaviour/server.h"
#include "behaviour/spec.h"
#include "io/os_signal.h"
#include "process/log/report.h"
#include "rookery/link.h"
#include "rookery/log.h"
#include "rookery/pattern.h"
#include "rookery/timer.h"
#include "sched/clock.h"
#include "sched/failure.h"
#include "term/core/atom.h"
#include "term/core/data.h"

/* Starting and stopping */

static void declare(rk_proc *self, rk__supervision *sup, const rk_child *spec) {
    if (!spec->id)
        rk__fail("badarg", "rk_supervisor: child %td has no id", spec - sup->kind->children + 1);
    rk_term id = rk_atom(spec->id);
    if (rk__child_by_id(&sup->children, id))
        rk__refuse_child(id, "two children have this id");
    rk__child_add(self, &sup->children, spec, id, rk__child_check(self, spec, id, sup->arg));
}

/* Starts the children from `first` to `last` that are not running. Returns the one that failed, if
 * any. */
static rk__child *start_range(rk_proc *self, rk__supervision *sup, rk__node *first,
                              const rk__node *last) {
    for (rk__node *node = first, *next; node; node = next) {
        rk__child *child = rk__child_at(node);
        next = node == last ? NULL : node->next;
        if (child->state != RK_CHILD_RUNNING &&
            rk__child_start(self, &sup->children, child) != RK_OK) {
            rk__child_report(self, "a child did not start", child->id, RK_ATOM(undefined),
                             rk_reason(self));
            return child;
        }
        rk__child_retire(self, &sup->children, child);
    }
    return NULL;
}

static rk_result init(rk_proc *self, rk_term start, void *state) {
    rk__supervision *sup = state;
    const rk_supervisor *kind = sup->kind = rk__term_as_address(rk__field(start, 0));
    rk_trap_exits(self, true);
    rk__supervisor_check(kind);
    sup->arg = rk__field_count(start) > 1 ? rk__field(start, 1) : RK_NONE;
    if (kind->strategy == RK_DYNAMIC) {
        sup->arg = rk__child_check(self, kind->children, RK_NONE, sup->arg);
        sup->children.pattern = kind->children;
        return RK_NOREPLY;
    }
    sup->children.ids = rk_map_new(self);
    for (const rk_child *spec = kind->children; !rk__ends_children(spec); spec++)
        declare(self, sup, spec);
    const rk__child *failed = start_range(self, sup, sup->children.list.first, NULL);
    if (!failed)
        return RK_NOREPLY;
    rk_term reason =
        rk_make(self, "{shutdown, {failed_to_start_child, %, %}}", failed->id, rk_reason(self));
    rk__children_stop(self, &sup->children);
    return RK_STOP(reason);
}

static void terminate(rk_proc *self, rk_term reason, void *state) {
    (void)reason;
    rk__children_stop(self, &((rk__supervision *)state)->children);
}

static void cleanup(rk_proc *self, void *state) {
    rk__supervision *sup = state;
    rk__children_free(self, &sup->children);
    rk__vector_free(&sup->restarts);
}

/* Restarts */

/* Counts a restart, and says whether it is within the intensity. */
static bool admit_restart(rk_proc *self, rk__supervision *sup, int64_t now) {
    int64_t *newest = rk__vector_push(&sup->restarts, sizeof *newest);
    if (!newest)
        rk__fail_allocation(self);
    *newest = now;
    int64_t *times = sup->restarts.items;
    while (now - times[sup->expired] > rk__period_of(sup->kind))
        sup->expired++;
    size_t recent = (size_t)(newest + 1 - times) - sup->expired;
    if (sup->expired >= recent) {
        memmove(times, times + sup->expired, sup->restarts.used = recent * sizeof *times);
        sup->expired = 0;
    }
    return (int64_t)recent <= (sup->kind->intensity ? sup->kind->intensity : 1);
}

static int64_t next_backoff(const rk_supervisor *kind, const rk__child *child, int64_t now) {
    int64_t least = rk__duration_or(kind->backoff, RK_NO_WAIT);
    int64_t most = rk__duration_or(kind->max_backoff, RK_SECONDS(30));
    bool recovered =
        child->state == RK_CHILD_RUNNING && now - child->started >= rk__period_of(kind);
    int64_t doubled = recovered ? 0 : rk__later(child->backoff, child->backoff);
    doubled = doubled < most ? doubled : most;
    return doubled > least ? doubled : least;
}

static rk_term reminder_of(rk_proc *self, const rk__child *child) {
    return rk_make(self, "{'$gen_cast', {try_again_restart, %}}", child->key);
}

static bool restarts_others(const rk__supervision *sup) {
    return sup->kind->strategy == RK_ONE_FOR_ALL || sup->kind->strategy == RK_REST_FOR_ONE;
}

static rk__node *first_affected(rk__supervision *sup, rk__child *child) {
    return sup->kind->strategy == RK_ONE_FOR_ALL ? sup->children.list.first : &child->node;
}

/* A start that fails is tried again through the mailbox, so that requests and a shutdown get their
 * turn. */
static void start_affected(rk_proc *self, rk__supervision *sup, rk__child *child) {
    if (restarts_others(sup))
        rk__child_mark(self, &sup->children, child, RK_CHILD_STOPPED);
    rk__child *failed = start_range(self, sup, first_affected(sup, child),
                                    restarts_others(sup) ? NULL : &child->node);
    if (failed) {
        rk__child_mark(self, &sup->children, failed, RK_CHILD_FAILED);
        rk_send(self, rk_self(self), reminder_of(self, failed));
    }
}

static rk_result restart(rk_proc *self, rk__supervision *sup, rk__child *child) {
    int64_t now = rk_now();
    child->backoff = next_backoff(sup->kind, child, now);
    rk__child_mark(self, &sup->children, child, RK_CHILD_DELAYED);
    bool is_admitted = admit_restart(self, sup, now);
    atomic_fetch_add_explicit(is_admitted ? &rk__incidents.restarts : &rk__incidents.give_ups, 1,
                              memory_order_relaxed);
    if (!is_admitted) {
        rk_log(self, RK_LOG_ERROR, rk_make(self, "#{id => %}", child->id),
               "giving up: its children restart too often");
        return RK_STOP(RK_ATOM(shutdown));
    }
    if (restarts_others(sup)) {
        const rk__node *end = first_affected(sup, child)->previous;
        for (rk__node *node = sup->children.list.last, *previous; node != end; node = previous) {
            previous = node->previous;
            if (node != &child->node)
                rk__child_terminate(self, &sup->children, rk__child_at(node), true);
        }
    }
    if (child->backoff > 0)
        child->timer =
            rk_send_after(self, RK_NANOS(child->backoff), rk_self(self), reminder_of(self, child));
    else
        start_affected(self, sup, child);
    return RK_NOREPLY;
}

static rk_result ignore(rk_proc *self, rk_term message) {
    rk_log(self, RK_LOG_WARNING, rk_make(self, "#{message => %}", message),
           "dropped a message that means nothing to a supervisor");
    return RK_NOREPLY;
}

static rk_result handle_cast(rk_proc *self, rk_term request, void *state) {
    rk__supervision *sup = state;
    rk_term key;
    if (!rk_match(self, request, "{try_again_restart, %}", &key))
        return ignore(self, request);
    rk__child *child = rk__child_by_key(self, &sup->children, key);
    if (child && child->state == RK_CHILD_FAILED)
        return restart(self, sup, child);
    if (child && child->state == RK_CHILD_DELAYED)
        start_affected(self, sup, child);
    return RK_NOREPLY;
}

/* Whether a significant child runs, or is to start again: by itself, or after one before it. */
static bool has_significant_child(const rk__supervision *sup) {
    if (sup->children.pattern)
        return sup->children.keys.count > 0;
    bool will_start = false;
    for (rk__node *node = sup->children.list.first; node; node = node->next) {
        const rk__child *child = rk__child_at(node);
        if (child->spec->significant && (child->state != RK_CHILD_STOPPED || will_start))
            return true;
        will_start |= restarts_others(sup) && rk__child_is_restarting(child);
    }
    return false;
}

static rk_result handle_info(rk_proc *self, rk_term message, void *state) {
    rk__supervision *sup = state;
    rk_term pid, reason;
    if (!rk_match(self, message, "{'EXIT', %, %}", &pid, &reason))
        return ignore(self, message);
    rk__child *child = rk__child_by_key(self, &sup->children, pid);
    if (!child || child->state != RK_CHILD_RUNNING)
        return RK_NOREPLY;
    bool unexpected = child->spec->restart == RK_PERMANENT || !rk__is_orderly(reason);
    if (unexpected)
        rk__child_report(self, "a child has ended", child->id, pid, reason);
    if (unexpected && child->spec->restart != RK_TEMPORARY)
        return restart(self, sup, child);
    bool significant = child->spec->significant;
    rk__os_signals_forget(self, pid);
    rk__child_mark(self, &sup->children, child, RK_CHILD_STOPPED);
    rk__child_retire(self, &sup->children, child);
    if (significant &&
        (sup->kind->auto_shutdown == RK_ANY_SIGNIFICANT || !has_significant_child(sup)))
        return RK_STOP(RK_ATOM(shutdown));
    return RK_NOREPLY;
}

const rk_server rk__supervisor = {.state_size = sizeof(rk__supervision),
                                  .state_terms = 2,
                                  .init = init,
                                  .handle_call = rk__supervisor_call,
                                  .handle_cast = handle_cast,
                                  .handle_info = handle_info,
                                  .terminate = terminate,
                                  .cleanup = cleanup,
                                  .get_state = rk__supervisor_state};

const rk_resource_type rk__added_child_type = {.name = "child"};

rk_status rk__supervisor_start(rk_proc *self, const rk_supervisor *kind, rk_term arg,
                               const rk_spawn_options *options, rk_term *pid) {
    rk_term start[] = {rk__address_as_term(kind), arg};
    return rk__server_start(self, &rk__supervisor, rk_tuple(self, rk__is_none(arg) ? 1 : 2, start),
                            options, pid);
}
