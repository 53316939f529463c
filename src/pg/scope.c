/* scope.c: the server's side of the calls in pg.h: local members, and watchers. */
#include "pg/scope.h"

#include "pg/members.h"
#include "pg/nodes.h"
#include "process/mailbox/inbox.h"
#include "process/wait.h"
#include "rookery.h"
#include "term/core/atom.h"
#include "term/core/data.h"

bool rk__is_scope(const rk_proc *self) {
    return (const void *)self->origin == &rk__pg_scope;
}

rk_term rk__recount(rk_proc *self, rk_term counts, rk_term key, int change) {
    rk__yield_point(self, RK_COST_SIGNAL);
    rk_term before = rk_map_get(counts, key);
    int64_t count = (rk__is_none(before) ? 0 : rk__small_value(before)) + change;
    return count > 0 ? rk_map_put(self, counts, key, rk__small(count))
                     : rk_map_remove(self, counts, key);
}

/* Watchers */

static void notify(rk_proc *self, const rk__scope *scope, rk_term key, rk_term group, rk_term pids,
                   int change) {
    rk_term watchers = rk_map_get(scope->watchers, key);
    if (rk__is_none(watchers))
        return;
    rk_term verb = change > 0 ? rk_make(self, "join") : rk_make(self, "leave");
    RK_FOR_EACH_PAIR(ref, pid, watchers) {
        if (rk__post(rk_self(self), pid, rk_tuple4(self, ref, verb, group, pids)) == RK_NO_MEMORY)
            rk__fail_allocation(self);
    }
}

void rk__scope_change(rk_proc *self, rk__scope *scope, rk_term source, rk_term group, rk_term pids,
                      int change) {
    if (rk__is_nil(pids))
        return;
    RK_FOR_EACH(pid, pids) {
        rk__members_count(self, scope->table, group, pid, change);
    }
    notify(self, scope, rk_make(self, "scope"), group, pids, change);
    notify(self, scope, rk_make(self, "{%}", group), group, pids, change);
    rk__scope_spread(self, scope, source, group, pids, change);
}

static rk_term members_by_group(rk_proc *self, const rk__scope *scope) {
    rk_items pairs = {0};
    RK_FOR_EACH(group, rk__members_groups(self, scope->table)) {
        rk_items_add(self, &pairs, group);
        rk_items_add(self, &pairs, rk__members_of(self, scope->table, group));
    }
    return rk_items_map(self, &pairs);
}

static rk_term watch(rk_proc *self, rk__scope *scope, rk_term key, rk_term pid) {
    rk_term ref = rk_monitor(self, pid), others = rk_map_get(scope->watchers, key), group;
    others = rk_map_put(self, rk__is_none(others) ? rk_map_new(self) : others, ref, pid);
    scope->watchers = rk_map_put(self, scope->watchers, key, others);
    scope->watched = rk_map_put(self, scope->watched, ref, key);
    return rk_tuple2(self, ref,
                     rk_match(self, key, "{%}", &group) ? rk__members_of(self, scope->table, group)
                                                        : members_by_group(self, scope));
}

static bool unwatch(rk_proc *self, rk__scope *scope, rk_term ref) {
    rk_term key = rk_map_get(scope->watched, ref);
    if (rk__is_none(key))
        return false;
    rk_term others = rk_map_remove(self, rk_map_get(scope->watchers, key), ref);
    scope->watchers = rk_map_size(others) > 0 ? rk_map_put(self, scope->watchers, key, others)
                                              : rk_map_remove(self, scope->watchers, key);
    scope->watched = rk_map_remove(self, scope->watched, ref);
    rk_demonitor(self, ref);
    return true;
}

/* Local members */

static bool join(rk_proc *self, rk__scope *scope, rk_term group, rk_term pid) {
    if (!rk_is_alive(self, pid))
        return false;
    rk_term monitor, groups;
    if (!rk_match(self, rk_map_get(scope->own, pid), "{%, %}", &monitor, &groups)) {
        monitor = rk_monitor(self, pid);
        groups = rk_map_new(self);
    }
    groups = rk__recount(self, groups, group, 1);
    scope->own = rk_map_put(self, scope->own, pid, rk_tuple2(self, monitor, groups));
    rk__scope_change(self, scope, RK_NONE, group, rk_cons(self, pid, RK_NIL), 1);
    return true;
}

static bool leave(rk_proc *self, rk__scope *scope, rk_term group, rk_term pid) {
    rk_term monitor, groups;
    if (!rk_match(self, rk_map_get(scope->own, pid), "{%, %}", &monitor, &groups) ||
        rk__is_none(rk_map_get(groups, group)))
        return false;
    groups = rk__recount(self, groups, group, -1);
    if (rk_map_size(groups) > 0) {
        scope->own = rk_map_put(self, scope->own, pid, rk_tuple2(self, monitor, groups));
    } else {
        scope->own = rk_map_remove(self, scope->own, pid);
        rk_demonitor(self, monitor);
    }
    rk__scope_change(self, scope, RK_NONE, group, rk_cons(self, pid, RK_NIL), -1);
    return true;
}

/* Returns whether `monitor` was that of the member `pid`. */
static bool member_ended(rk_proc *self, rk__scope *scope, rk_term monitor, rk_term pid) {
    rk_term groups;
    if (!rk_match(self, rk_map_get(scope->own, pid), "{%, %}", monitor, &groups))
        return false;
    scope->own = rk_map_remove(self, scope->own, pid);
    RK_FOR_EACH_PAIR(group, joins, groups) {
        rk_term pids = RK_NIL;
        for (int64_t left = rk__small_value(joins); left > 0; left--)
            pids = rk_cons(self, pid, pids);
        rk__scope_change(self, scope, RK_NONE, group, pids, -1);
    }
    return true;
}

/* Callbacks. Any node can send anything here, so each term is checked before it is used. */

static rk_result init(rk_proc *self, rk_term name, void *state) {
    rk__become_essential(self);
    rk__scope *scope = state;
    rk_term empty = rk_map_new(self);
    *scope = (rk__scope){name, RK_NONE, empty, empty, empty, empty, empty, empty};
    if (rk__members_new(self, name, &scope->table) != RK_OK)
        return RK_STOP(rk_tuple2(self, RK_ATOM(shutdown), rk_reason(self)));
    rk_group_join(self, RK_SCOPES(self), rk_self(self));
    rk__scope_reach_out(self, scope);
    return RK_NOREPLY;
}

static rk_result handle_call(rk_proc *self, rk_term request, rk_term from, void *state) {
    rk__scope *scope = state;
    rk_term caller, group, pid, subject;
    if (!rk_match(self, from, "{%, _}", &caller) || !rk__is_local_pid(caller))
        return RK_REPLY(rk_make(self, "{error, not_local}"));
    if (rk_match(self, request, "{join, %, %}", &group, &pid) && rk__is_local_pid(pid) &&
        rk__group_can_travel(group))
        return rk__hub_reply_after(self, scope, from, rk_bool(join(self, scope, group, pid)));
    if (rk_match(self, request, "{leave, %, %}", &group, &pid))
        return rk__hub_reply_after(self, scope, from, rk_bool(leave(self, scope, group, pid)));
    if (rk_match(self, request, "table"))
        return rk__hub_reply_after(self, scope, from, scope->table);
    if (rk_match(self, request, "{monitor, %}", &subject))
        return RK_REPLY(watch(self, scope, subject, caller));
    if (rk_match(self, request, "{demonitor, %}", &subject))
        return RK_REPLY(rk_bool(unwatch(self, scope, subject)));
    if (rk_match(self, request, "{admit, %}", &subject)) {
        rk__scope_admit(self, scope, subject);
        return RK_REPLY(RK_ATOM(true));
    }
    return RK_REPLY(RK_ATOM(badarg));
}

static rk_result handle_info(rk_proc *self, rk_term message, void *state) {
    rk_term monitor, pid;
    if (!rk_match(self, message, "{'DOWN', %, process, %, _}", &monitor, &pid) ||
        !(member_ended(self, state, monitor, pid) || unwatch(self, state, monitor)))
        rk__scope_hear(self, state, message);
    return RK_NOREPLY;
}

static rk_term get_state(rk_proc *self, void *state) {
    const rk__scope *scope = state;
    rk_term peers = RK_NIL, pid;
    for (rk_map_cursor at = rk_map_begin(scope->peers); rk_map_next(&at, &pid, NULL);)
        peers = rk_cons(self, pid, peers);
    return rk_make(self, "#{members => %, peers => %}", members_by_group(self, scope), peers);
}

const rk_server rk__pg_scope = {.state_size = sizeof(rk__scope),
                                .state_terms = offsetof(rk__scope, hub) / sizeof(rk_term),
                                .init = init,
                                .handle_call = handle_call,
                                .handle_cast = handle_info,
                                .handle_info = handle_info,
                                .get_state = get_state};
