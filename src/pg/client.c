/* client.c: the calls of pg.h. Those that read go to the table, and the others to the server. */
#include "rookery/pg.h"

#include "pg/members.h"
#include "pg/scope.h"
#include "process/process.h"
#include "rookery.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"

static rk_term scope_named(rk_proc *self, const char *function, rk_term scope) {
    if (rk__is_none(scope))
        return rk_make(self, "pg");
    if (!rk__is_atom(scope) || rk__same(scope, RK_ATOM(undefined)))
        rk__bad_argument(function, "a scope: RK_NONE, or an atom other than undefined", scope);
    return scope;
}

static RK_NORETURN void refuse_name(rk_term scope, const char *holder) {
    rk__fail("exists", "the scope %s cannot start: %s has its name", rk_atom_name(scope), holder);
}

/* Whether `pid` is the server of a scope, or has ended. */
static bool may_be_scope(rk_term pid) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(pid, &state);
    if (!proc)
        return true;
    bool is_scope = (const void *)proc->origin == &rk__pg_scope;
    rk__unlock(proc, state);
    return is_scope;
}

bool rk__scope_call(rk_proc *self, rk_term scope, rk_term request, rk_term *reply) {
    for (;;) {
        rk_term server = rk_whereis(self, scope);
        if (!rk__is_none(server) && !may_be_scope(server))
            refuse_name(scope, "another process");
        /* Lanes would let the news of a connection's end fall behind the next one's messages. */
        rk_spawn_options options = {
            .name = scope, .own_stack = true, .mailbox.lanes = RK_LANES_OFF};
        rk_status status = rk__is_none(server)
                               ? rk_server_start(self, &rk__pg_scope, scope, &options, &server)
                               : RK_OK;
        if (status == RK_OK)
            status = rk_call(self, server, request, RK_FOREVER, reply);
        if (status == RK_OK || status == RK_CANCELLED)
            return status == RK_OK;
        if (rk_match(self, rk_reason(self), "{shutdown, exists}"))
            refuse_name(scope, "another table");
        /* Another caller may have been first to start the server, and been killed meanwhile. */
        if (status != RK_EXISTS && status != RK_NOPROC &&
            !rk__same(rk_reason(self), RK_ATOM(killed)))
            rk_exit(self, rk_reason(self));
    }
}

/* RK_NONE if `self` has been cancelled. */
static rk_term table_of(rk_proc *self, const char *function, rk_term scope) {
    scope = scope_named(self, function, scope);
    rk_term table = rk__members_find(self, scope);
    if (rk__is_none(table) && !rk__scope_call(self, scope, rk_make(self, "table"), &table))
        return RK_NONE;
    return table;
}

static rk_term members_of(rk_proc *self, const char *function, rk_term scope, rk_term group) {
    if (rk__is_none(group))
        rk__bad_argument(function, "a term to name the group", group);
    rk_term table = table_of(self, function, scope);
    return rk__is_none(table) ? RK_NIL : rk__members_of(self, table, group);
}

static bool ask(rk_proc *self, rk_term scope, rk_term request) {
    rk_term reply;
    return rk__scope_call(self, scope, request, &reply) && rk_bool_value(reply);
}

bool rk_pg_join(rk_proc *self, rk_term scope, rk_term group, rk_term pid) {
    RK_CHECK_ARGUMENT(!rk__is_none(group) && rk__group_can_travel(group),
                      "a group of up to 1 MiB that every PE and node can hold", group);
    RK_CHECK_ARGUMENT(rk__is_local_pid(pid), "a local pid", pid);
    return ask(self, scope_named(self, __func__, scope), rk_make(self, "{join, %, %}", group, pid));
}

bool rk_pg_leave(rk_proc *self, rk_term scope, rk_term group, rk_term pid) {
    RK_CHECK_TERM(group);
    RK_CHECK_ARGUMENT(rk__is_local_pid(pid), "a local pid", pid);
    return ask(self, scope_named(self, __func__, scope),
               rk_make(self, "{leave, %, %}", group, pid));
}

rk_term rk_pg_members(rk_proc *self, rk_term scope, rk_term group) {
    return members_of(self, __func__, scope, group);
}

rk_term rk_pg_local_members(rk_proc *self, rk_term scope, rk_term group) {
    rk_term local = RK_NIL;
    RK_FOR_EACH(pid, members_of(self, __func__, scope, group)) {
        if (rk__is_local_pid(pid))
            local = rk_cons(self, pid, local);
    }
    return local;
}

rk_term rk_pg_groups(rk_proc *self, rk_term scope) {
    rk_term table = table_of(self, __func__, scope);
    return rk__is_none(table) ? RK_NIL : rk__members_groups(self, table);
}

size_t rk_pg_publish(rk_proc *self, rk_term scope, rk_term group, rk_term msg, rk_time timeout) {
    RK_CHECK_TERM(msg);
    rk_time deadline = rk_deadline(timeout);
    rk_term slow = RK_NIL;
    size_t sent = 0;
    RK_FOR_EACH(pid, members_of(self, __func__, scope, group)) {
        rk_status status = rk_try_send(self, pid, msg, RK_NO_WAIT);
        if (status == RK_TIMEOUT)
            slow = rk_cons(self, pid, slow);
        sent += status == RK_OK;
    }
    RK_FOR_EACH(pid, slow) {
        sent += rk_try_send(self, pid, msg, deadline) == RK_OK;
    }
    return sent;
}

rk_term rk_pg_monitor(rk_proc *self, rk_term scope, rk_term group, rk_term *members) {
    bool is_whole = rk__is_none(group);
    rk_term key = is_whole ? rk_make(self, "scope") : rk_make(self, "{%}", group), reply;
    if (rk__is_none(table_of(self, __func__, scope)) ||
        !rk__scope_call(self, scope_named(self, __func__, scope),
                        rk_make(self, "{monitor, %}", key), &reply))
        reply = rk_tuple2(self, rk_make_ref(self), is_whole ? rk_map_new(self) : RK_NIL);
    if (members)
        *members = rk__field(reply, 1);
    return rk__field(reply, 0);
}

bool rk_pg_demonitor_flush(rk_proc *self, rk_term scope, rk_term ref) {
    RK_CHECK_ARGUMENT(rk_is_ref(ref), "a reference", ref);
    bool was_active =
        ask(self, scope_named(self, __func__, scope), rk_make(self, "{demonitor, %}", ref));
    while (rk_select(self, RK_NO_WAIT, RK_CASE("{%, join, _, _}", ref),
                     RK_CASE("{%, leave, _, _}", ref))) {
    }
    return was_active;
}
