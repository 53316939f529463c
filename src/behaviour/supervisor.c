/* supervisor.c: the supervisor, which is a server: its restarts, and the requests that it answers.
 *
 * Requests and replies have the shapes that Erlang's `supervisor` module sends and expects.
 * Design: docs/design/servers.md.
 */
#include "behaviour/supervisor.h"

#include "behaviour/children.h"
#include "behaviour/server.h"
#include "behaviour/spec.h"
#include "rookery/link.h"
#include "rookery/log.h"
#include "rookery/pattern.h"
#include "rookery/timer.h"
#include "sched/clock.h"
#include "term/atom.h"
#include "term/check.h"
#include "term/data.h"

typedef struct {
    rk_term arg; /* for a child that is given none */
    rk__children children;
    const rk_supervisor *kind;
    rk__vector restarts; /* their times, oldest first */
    size_t expired;      /* how many of those are older than the period */
} supervision;

_Static_assert(offsetof(supervision, children.ids) == sizeof(rk_term), "it begins with two roots");

/* Starting and stopping */

static void declare(rk_proc *self, supervision *sup, const rk_child *spec) {
    if (!spec->id)
        rk__fail("badarg", "rk_supervisor: child %td has no id", spec - sup->kind->children + 1);
    rk_term id = rk_atom(spec->id);
    if (rk__child_by_id(&sup->children, id))
        rk__refuse_child(id, "two children have this id");
    rk__child_add(self, &sup->children, spec, id, rk__child_check(self, spec, id, sup->arg));
}

/* Forgets a stopped child, unless it may be started again. */
static void retire(rk_proc *self, supervision *sup, rk__child *child) {
    if (child->state == RK_CHILD_STOPPED &&
        (sup->children.pattern || child->spec->restart == RK_TEMPORARY))
        rk__child_remove(self, &sup->children, child);
}

static void stop(rk_proc *self, supervision *sup, rk__child *child) {
    rk__child_stop(self, &sup->children, child);
    retire(self, sup, child);
}

/* Starts those from `first` to `last` that are not running. Returns the one that failed, if any. */
static rk__child *start_range(rk_proc *self, supervision *sup, rk__node *first,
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
        retire(self, sup, child);
    }
    return NULL;
}

static rk_result init(rk_proc *self, rk_term start, void *state) {
    supervision *sup = state;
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
    rk__children_stop(self, &((supervision *)state)->children);
}

static void cleanup(rk_proc *self, void *state) {
    supervision *sup = state;
    rk__children_free(self, &sup->children);
    rk__vector_free(&sup->restarts);
}

/* Restarts */

/* Counts a restart, and says whether it is within the intensity. */
static bool admit_restart(rk_proc *self, supervision *sup, int64_t now) {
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

static bool restarts_others(const supervision *sup) {
    return sup->kind->strategy == RK_ONE_FOR_ALL || sup->kind->strategy == RK_REST_FOR_ONE;
}

static rk__node *first_affected(supervision *sup, rk__child *child) {
    return sup->kind->strategy == RK_ONE_FOR_ALL ? sup->children.list.first : &child->node;
}

/* A failure is tried again through the mailbox, so that requests and a shutdown get their turn. */
static void start_affected(rk_proc *self, supervision *sup, rk__child *child) {
    if (restarts_others(sup))
        rk__child_mark(self, &sup->children, child, RK_CHILD_STOPPED);
    rk__child *failed = start_range(self, sup, first_affected(sup, child),
                                    restarts_others(sup) ? NULL : &child->node);
    if (failed) {
        rk__child_mark(self, &sup->children, failed, RK_CHILD_FAILED);
        rk_send(self, rk_self(self), reminder_of(self, failed));
    }
}

static rk_result restart(rk_proc *self, supervision *sup, rk__child *child) {
    int64_t now = rk_now();
    child->backoff = next_backoff(sup->kind, child, now);
    rk__child_mark(self, &sup->children, child, RK_CHILD_DELAYED);
    if (!admit_restart(self, sup, now)) {
        rk_log(self, RK_LOG_ERROR, rk_make(self, "#{id => %}", child->id),
               "giving up: its children restart too often");
        return RK_STOP(RK_ATOM(shutdown));
    }
    if (restarts_others(sup)) {
        const rk__node *end = first_affected(sup, child)->previous;
        for (rk__node *node = sup->children.list.last, *previous; node != end; node = previous) {
            previous = node->previous;
            if (node != &child->node)
                stop(self, sup, rk__child_at(node));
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
    supervision *sup = state;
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

static rk_result handle_info(rk_proc *self, rk_term message, void *state) {
    supervision *sup = state;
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
    rk__child_mark(self, &sup->children, child, RK_CHILD_STOPPED);
    retire(self, sup, child);
    return RK_NOREPLY;
}

/* Requests. Each of these returns its reply. */

static rk_term refusal(rk_proc *self, const char *why) {
    return rk_tuple2(self, RK_ATOM(error), rk_atom(why));
}

static rk_term start_stopped(rk_proc *self, supervision *sup, rk__child *child) {
    if (rk__child_start(self, &sup->children, child) != RK_OK)
        return rk_tuple2(self, RK_ATOM(error), rk_reason(self));
    return rk_tuple2(self, RK_ATOM(ok), rk__child_status(child));
}

static rk_term start_new(rk_proc *self, supervision *sup, rk__child *child) {
    rk_term reply = start_stopped(self, sup, child);
    if (rk__same(rk__field(reply, 0), RK_ATOM(error)))
        rk__child_remove(self, &sup->children, child);
    else if (sup->children.pattern && child->state == RK_CHILD_RUNNING)
        rk__child_compact(self, &sup->children, child);
    else
        retire(self, sup, child);
    return reply;
}

static rk_term start_child(rk_proc *self, supervision *sup, rk_term what) {
    rk__children *all = &sup->children;
    rk_term holder, id, arg = sup->arg;
    if (all->pattern && rk_is_list(what)) {
        if (!rk__is_nil(what))
            arg = rk__is_nil(rk__tail(what)) ? rk__head(what) : what;
        return start_new(self, sup,
                         rk__child_add(self, all, all->pattern, RK_ATOM(undefined), arg));
    }
    if (all->pattern ||
        !(rk_match(self, what, "{%, %}", &holder, &id) ||
          rk_match(self, what, "{%, %, %}", &holder, &id, &arg)) ||
        !rk_resource_is(holder, &rk__added_child_type))
        return rk_make(self, "{error, {invalid_child_spec, %}}", what);
    rk__child *child = rk__child_by_id(all, id);
    if (child && child->state == RK_CHILD_RUNNING)
        return rk_make(self, "{error, {already_started, %}}", child->key);
    if (child)
        return refusal(self, "already_present");
    const rk__added_child *added = rk_resource_get(holder, &rk__added_child_type);
    child = rk__child_add(self, all, &added->spec, id, arg);
    child->holder = holder;
    return start_new(self, sup, child);
}

static rk_term describe(rk_proc *self, const rk_child *spec, rk_term id, rk_term status) {
    return spec->supervisor ? rk_make(self, "{%, %, supervisor, []}", id, status)
                            : rk_make(self, "{%, %, worker, []}", id, status);
}

/* `{Verb, Id}`, where the Id of a dynamic child is its pid. */
static rk_term manage_child(rk_proc *self, supervision *sup, rk_term verb, rk_term id) {
    rk__children *all = &sup->children;
    bool stops = rk_match(self, verb, "terminate_child"),
         asks = rk_match(self, verb, "which_child");
    if (all->pattern && !((stops || asks) && rk_is_pid(id)))
        return refusal(self, "simple_one_for_one");
    rk__child *child = all->pattern ? rk__child_by_key(self, all, id) : rk__child_by_id(all, id);
    if (!child) {
        bool gone = stops && all->pattern && rk__is_local_pid(id) && !rk_is_alive(self, id);
        return gone ? RK_ATOM(ok) : refusal(self, "not_found");
    }
    if (asks)
        return rk_tuple2(self, RK_ATOM(ok),
                         describe(self, child->spec, child->id, rk__child_status(child)));
    if (stops)
        stop(self, sup, child);
    else if (child->state != RK_CHILD_STOPPED)
        return refusal(self, child->state == RK_CHILD_RUNNING ? "running" : "restarting");
    else if (rk_match(self, verb, "restart_child"))
        return start_stopped(self, sup, child);
    else
        rk__child_remove(self, all, child);
    return RK_ATOM(ok);
}

static rk_term which_children(rk_proc *self, const rk__children *all) {
    rk_term list = RK_NIL;
    if (all->pattern) {
        for (rk__entry *entry = NULL; (entry = rk__table_next(&all->keys, entry));)
            list = rk_cons(
                self, describe(self, all->pattern, RK_ATOM(undefined), rk__child_status_at(entry)),
                list);
        return list;
    }
    for (rk__node *node = all->list.first; node; node = node->next) {
        const rk__child *child = rk__child_at(node);
        list = rk_cons(self, describe(self, child->spec, child->id, rk__child_status(child)), list);
    }
    return list;
}

static rk_term count_children(rk_proc *self, const rk__children *all) {
    rk_child_counts counts = {0};
    if (all->pattern) {
        counts = (rk_child_counts){.specs = 1, .active = all->keys.count - all->restarting};
        *(all->pattern->supervisor ? &counts.supervisors : &counts.workers) = all->keys.count;
    }
    for (rk__node *node = all->pattern ? NULL : all->list.first; node; node = node->next) {
        const rk__child *child = rk__child_at(node);
        counts.specs++;
        counts.active += child->state == RK_CHILD_RUNNING && rk_is_alive(self, child->key);
        ++*(child->spec->supervisor ? &counts.supervisors : &counts.workers);
    }
    return rk_make(self, "[{specs, %}, {active, %}, {supervisors, %}, {workers, %}]", counts.specs,
                   counts.active, counts.supervisors, counts.workers);
}

static rk_result handle_call(rk_proc *self, rk_term request, rk_term from, void *state) {
    (void)from;
    supervision *sup = state;
    rk_term what;
    if (rk_match(self, request, "{start_child, %}", &what))
        return RK_REPLY(start_child(self, sup, what));
    if (rk_match(self, request, "{terminate_child, %}", &what) ||
        rk_match(self, request, "{restart_child, %}", &what) ||
        rk_match(self, request, "{delete_child, %}", &what) ||
        rk_match(self, request, "{which_child, %}", &what))
        return RK_REPLY(manage_child(self, sup, rk__field(request, 0), what));
    if (rk_match(self, request, "which_children"))
        return RK_REPLY(which_children(self, &sup->children));
    if (rk_match(self, request, "count_children"))
        return RK_REPLY(count_children(self, &sup->children));
    return RK_REPLY(rk_make(self, "{error, {bad_call, %}}", request));
}

static rk_term get_state(rk_proc *self, void *state) {
    return which_children(self, &((supervision *)state)->children);
}

static const rk_server supervisor = {.state_size = sizeof(supervision),
                                     .state_terms = 2,
                                     .init = init,
                                     .handle_call = handle_call,
                                     .handle_cast = handle_cast,
                                     .handle_info = handle_info,
                                     .terminate = terminate,
                                     .cleanup = cleanup,
                                     .get_state = get_state};

const rk_resource_type rk__added_child_type = {.name = "child"};

rk_status rk__supervisor_start(rk_proc *self, const rk_supervisor *kind, rk_term arg,
                               const rk_spawn_options *options, rk_term *pid) {
    rk_term start[] = {rk__address_as_term(kind), arg};
    return rk__server_start(self, &supervisor, rk_tuple(self, rk__is_none(arg) ? 1 : 2, start),
                            options, pid);
}
