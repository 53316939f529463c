/* supervisor_client.c: the calls that start and manage a supervisor, as requests to it. */
#include "behaviour/server.h"
#include "behaviour/spec.h"
#include "behaviour/supervisor.h"
#include "rookery/pattern.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "term/core/status.h"

rk_status rk_supervisor_start(rk_proc *self, const rk_supervisor *supervisor, rk_term arg,
                              const rk_spawn_options *options, rk_term *pid) {
    rk__supervisor_check_place(__func__, supervisor);
    return rk__supervisor_start(self, supervisor, arg, options, pid);
}

rk_term rk_supervisor_start_link(rk_proc *self, const rk_supervisor *supervisor, rk_term arg) {
    rk__supervisor_check_place(__func__, supervisor);
    rk_term pid = RK_NONE;
    rk_status status =
        rk__supervisor_start(self, supervisor, arg, &(rk_spawn_options){.link = true}, &pid);
    return rk__started(self, "rk_supervisor_start_link: it did not start", status, pid);
}

static rk_status status_of(rk_proc *self, rk_term error) {
    static const rk_status plain[] = {RK_NOT_FOUND, RK_LIMIT, RK_NO_MEMORY, RK_TIMEOUT};
    for (size_t i = 0; i < RK_COUNT_OF(plain); i++)
        if (rk__same(error, rk__status_atom(plain[i])))
            return plain[i];
    if (rk_match(self, error, "running") || rk_match(self, error, "restarting") ||
        rk_match(self, error, "already_present") || rk_match(self, error, "{already_started, _}"))
        return RK_EXISTS;
    if (rk_match(self, error, "simple_one_for_one") ||
        rk_match(self, error, "{invalid_child_spec, _}") ||
        rk_match(self, error, "{bad_combination, _}"))
        return RK_INVALID;
    return RK_EXITED;
}

/* Makes a request whose reply is `ok`, `{ok, Child}` or `{error, Reason}`. */
static rk_status request(rk_proc *self, rk_term supervisor, const char *verb, rk_term object,
                         rk_term *pid) {
    rk_term reply, value = RK_NONE;
    rk_status status =
        rk_call(self, supervisor, rk_tuple2(self, rk_atom(verb), object), RK_FOREVER, &reply);
    if (status != RK_OK)
        return status;
    if (rk_match(self, reply, "{error, %}", &value))
        return rk__explain(self, status_of(self, value), value);
    if (!rk__same(reply, RK_ATOM(ok)) && !rk_match(self, reply, "{ok, %}", &value) &&
        !rk_match(self, reply, "{ok, %, _}", &value))
        return rk__explain(self, RK_INVALID, reply);
    if (pid)
        *pid = rk_is_pid(value) ? value : RK_NONE;
    return RK_OK;
}

rk_status rk_supervisor_start_child(rk_proc *self, rk_term supervisor, rk_term arg, rk_term *pid) {
    return request(self, supervisor, "start_child",
                   rk__is_none(arg) ? RK_NIL : rk_cons(self, arg, RK_NIL), pid);
}

rk_status rk_supervisor_add_child(rk_proc *self, rk_term supervisor, rk_term id,
                                  const rk_child *child, rk_term arg, rk_term *pid) {
    rk__check_pointer(__func__, child, "a child");
    if (rk__is_none(id)) {
        rk__check_pointer(__func__, child->id, "an id");
        id = rk_atom(child->id);
    }
    rk_term own_arg = rk__child_check(self, child, id, RK_NONE);
    rk_term holder = rk_resource_new(self, &rk__added_child_type, sizeof(rk__added_child), 0);
    rk__added_child *added = rk_resource_get(holder, &rk__added_child_type);
    added->spec = *child;
    added->spec.options = &added->options;
    if (child->options)
        added->options = *child->options;
    if (added->options.label)
        added->options.label = memcpy(added->label, added->options.label,
                                      strnlen(added->options.label, RK_LABEL_SIZE));
    rk_term parts[] = {holder, id, rk__is_none(arg) ? own_arg : arg};
    return request(self, supervisor, "start_child",
                   rk_tuple(self, rk__is_none(parts[2]) ? 2 : 3, parts), pid);
}

rk_status rk_supervisor_terminate_child(rk_proc *self, rk_term supervisor, rk_term id) {
    RK_CHECK_TERM(id);
    return request(self, supervisor, "terminate_child", id, NULL);
}

rk_status rk_supervisor_restart_child(rk_proc *self, rk_term supervisor, rk_term id, rk_term *pid) {
    RK_CHECK_TERM(id);
    return request(self, supervisor, "restart_child", id, pid);
}

rk_status rk_supervisor_delete_child(rk_proc *self, rk_term supervisor, rk_term id) {
    RK_CHECK_TERM(id);
    return request(self, supervisor, "delete_child", id, NULL);
}

rk_status rk_supervisor_which_children(rk_proc *self, rk_term supervisor, rk_term *children) {
    rk__check_pointer(__func__, children, "a place for the list");
    return rk_call(self, supervisor, rk_atom("which_children"), RK_FOREVER, children);
}

rk_status rk_supervisor_count_children(rk_proc *self, rk_term supervisor, rk_child_counts *counts) {
    rk__check_pointer(__func__, counts, "a place for the counts");
    *counts = (rk_child_counts){0};
    rk_term reply;
    rk_status status = rk_call(self, supervisor, rk_atom("count_children"), RK_FOREVER, &reply);
    if (status != RK_OK ||
        rk_match(self, reply, "[{specs, %}, {active, %}, {supervisors, %}, {workers, %}]",
                 &counts->specs, &counts->active, &counts->supervisors, &counts->workers))
        return status;
    return rk__explain(self, RK_INVALID, reply);
}
