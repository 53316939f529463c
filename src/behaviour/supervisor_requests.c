/* supervisor_requests.c: the calls that a supervisor answers. Requests and replies have the shapes
 * that Erlang's `supervisor` module sends and expects. */
#include "behaviour/supervisor.h"

#include "behaviour/spec.h"
#include "rookery/pattern.h"
#include "term/core/atom.h"
#include "term/core/data.h"

static rk_term refusal(rk_proc *self, const char *why) {
    return rk_tuple2(self, RK_ATOM(error), rk_atom(why));
}

static rk_term start_stopped(rk_proc *self, rk__supervision *sup, rk__child *child) {
    if (rk__child_start(self, &sup->children, child) != RK_OK)
        return rk_tuple2(self, RK_ATOM(error), rk_reason(self));
    return rk_tuple2(self, RK_ATOM(ok), rk__child_status(child));
}

static rk_term start_new(rk_proc *self, rk__supervision *sup, rk__child *child) {
    rk_term reply = start_stopped(self, sup, child);
    if (rk__same(rk__field(reply, 0), RK_ATOM(error)))
        rk__child_remove(self, &sup->children, child);
    else if (sup->children.pattern && child->state == RK_CHILD_RUNNING)
        rk__child_compact(self, &sup->children, child);
    else
        rk__child_retire(self, &sup->children, child);
    return reply;
}

static rk_term start_child(rk_proc *self, rk__supervision *sup, rk_term what) {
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
    if (added->spec.significant && sup->kind->auto_shutdown == RK_NO_AUTO_SHUTDOWN)
        return rk_make(self,
                       "{error, {bad_combination, [{auto_shutdown, never}, {significant, true}]}}");
    child = rk__child_add(self, all, &added->spec, id, arg);
    child->holder = holder;
    return start_new(self, sup, child);
}

static rk_term describe(rk_proc *self, const rk_child *spec, rk_term id, rk_term status) {
    return spec->supervisor ? rk_make(self, "{%, %, supervisor, []}", id, status)
                            : rk_make(self, "{%, %, worker, []}", id, status);
}

/* `{Verb, Id}`, where the Id of a dynamic child is its pid. */
static rk_term manage_child(rk_proc *self, rk__supervision *sup, rk_term verb, rk_term id) {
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
        rk__child_terminate(self, &sup->children, child, false);
    else if (child->state != RK_CHILD_STOPPED)
        return refusal(self, child->state == RK_CHILD_RUNNING ? "running" : "restarting");
    else if (rk_match(self, verb, "restart_child"))
        return start_stopped(self, sup, child);
    else
        rk__child_remove(self, all, child);
    return RK_ATOM(ok);
}

static rk_term shutdown_as_term(rk_proc *self, const rk_child *spec) {
    int64_t time = rk__shutdown_of(spec).ns;
    if (time <= 0)
        return rk_make(self, "brutal_kill");
    return time == RK_FOREVER.ns ? rk_make(self, "infinity")
                                 : rk_int(self, (time - 1) / RK_MILLIS(1).ns + 1);
}

/* `start` says which field of the rk_child is set, and has the argument if there is one. */
static rk_term spec_as_map(rk_proc *self, const rk_child *spec, rk_term id, rk_term arg) {
    static const char *const restarts[] = {
        [RK_PERMANENT] = "permanent", [RK_TRANSIENT] = "transient", [RK_TEMPORARY] = "temporary"};
    const char *body = spec->run ? "run" : spec->server ? "server" : "supervisor";
    return rk_make(self,
                   "#{id => %, start => {rookery, %, %}, restart => %, significant => %, "
                   "shutdown => %, type => %, modules => []}",
                   id, RK_AS_ATOM(body), rk__is_none(arg) ? RK_NIL : rk_cons(self, arg, RK_NIL),
                   RK_AS_ATOM(restarts[spec->restart]), RK_AS_BOOL(spec->significant),
                   shutdown_as_term(self, spec),
                   RK_AS_ATOM(spec->supervisor ? "supervisor" : "worker"));
}

/* `id` is a child's id or its pid. A dynamic child has the id of its template. */
static rk_term get_childspec(rk_proc *self, rk__supervision *sup, rk_term id) {
    rk__children *all = &sup->children;
    const rk__child *child = all->pattern ? NULL : rk__child_by_id(all, id);
    if (!child && rk_is_pid(id))
        child = rk__child_by_key(self, all, id);
    if (all->pattern) {
        rk_term own_id = all->pattern->id ? rk_atom(all->pattern->id) : RK_ATOM(undefined);
        if (child || rk__same(id, own_id))
            return rk_tuple2(
                self, RK_ATOM(ok),
                spec_as_map(self, all->pattern, own_id, child ? child->arg : sup->arg));
    }
    return child
               ? rk_tuple2(self, RK_ATOM(ok), spec_as_map(self, child->spec, child->id, child->arg))
               : refusal(self, "not_found");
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

rk_result rk__supervisor_call(rk_proc *self, rk_term request, rk_term from, void *state) {
    (void)from;
    rk__supervision *sup = state;
    rk_term what;
    if (rk_match(self, request, "{start_child, %}", &what))
        return RK_REPLY(start_child(self, sup, what));
    if (rk_match(self, request, "{terminate_child, %}", &what) ||
        rk_match(self, request, "{restart_child, %}", &what) ||
        rk_match(self, request, "{delete_child, %}", &what) ||
        rk_match(self, request, "{which_child, %}", &what))
        return RK_REPLY(manage_child(self, sup, rk__field(request, 0), what));
    if (rk_match(self, request, "{get_childspec, %}", &what))
        return RK_REPLY(get_childspec(self, sup, what));
    if (rk_match(self, request, "which_children"))
        return RK_REPLY(which_children(self, &sup->children));
    if (rk_match(self, request, "count_children"))
        return RK_REPLY(count_children(self, &sup->children));
    return RK_REPLY(rk_make(self, "{error, {bad_call, %}}", request));
}

rk_term rk__supervisor_state(rk_proc *self, void *state) {
    return which_children(self, &((rk__supervision *)state)->children);
}
