/* children.c: see children.h. The 'EXIT' of a child that has been stopped stays in the mailbox, and
 * is dropped in its turn, since no running child has that pid. */
#include "behaviour/children.h"

#include "behaviour/server.h"
#include "behaviour/spec.h"
#include "behaviour/supervisor.h"
#include "io/os_signal.h"
#include "process/wait.h"
#include "rookery/link.h"
#include "rookery/log.h"
#include "rookery/pattern.h"
#include "rookery/term.h"
#include "rookery/timer.h"
#include "telemetry/emit.h"
#include "term/core/atom.h"

enum {
    ROOTS = 3 /* of an rk__child */
};

/* Records */

rk__child *rk__child_add(rk_proc *self, rk__children *all, const rk_child *spec, rk_term id,
                         rk_term arg) {
    rk__child *child = rk__pool_alloc(sizeof *child);
    if (!child)
        rk__fail_allocation(self);
    *child = (rk__child){.spec = spec};
    rk__list_append(&all->list, &child->node);
    rk_root_add(self, &child->id, ROOTS);
    child->id = id;
    child->arg = arg;
    if (!all->pattern)
        all->ids = rk_map_put(self, all->ids, id, rk__address_as_term(child));
    return child;
}

static void free_child(rk_proc *self, rk__children *all, rk__child *child) {
    if (!rk__is_none(child->timer))
        rk_cancel_timer(self, child->timer);
    if (!rk__is_none(child->id)) /* else it never became a root */
        rk_root_remove(self, &child->id);
    rk__list_remove(&all->list, &child->node);
    rk__pool_free(child, sizeof *child);
}

void rk__child_remove(rk_proc *self, rk__children *all, rk__child *child) {
    if (!all->pattern)
        all->ids = rk_map_remove(self, all->ids, child->id);
    free_child(self, all, child);
}

void rk__child_retire(rk_proc *self, rk__children *all, rk__child *child) {
    if (child->state == RK_CHILD_STOPPED && (all->pattern || child->spec->restart == RK_TEMPORARY))
        rk__child_remove(self, all, child);
}

void rk__children_free(rk_proc *self, rk__children *all) {
    while (all->list.first)
        free_child(self, all, rk__child_at(all->list.first));
    rk__table_clear(&all->keys);
}

rk__child *rk__child_by_id(const rk__children *all, rk_term id) {
    rk_term found = rk_map_get(all->ids, id);
    return rk__is_none(found) ? NULL : rk__term_as_address(found);
}

static rk__child *record_at(const rk__entry *entry) {
    return rk__is_immediate(rk__term(entry->value)) ? NULL : (rk__child *)entry->value;
}

rk__child *rk__child_by_key(rk_proc *self, rk__children *all, rk_term key) {
    rk__entry *entry = rk__table_find(&all->keys, key.bits);
    if (entry && !record_at(entry)) {
        rk__child *child =
            rk__child_add(self, all, all->pattern, RK_ATOM(undefined), rk__term(entry->value));
        child->key = key;
        child->state = RK_CHILD_RUNNING;
        entry->value = (uintptr_t)child;
    }
    return entry ? record_at(entry) : NULL;
}

void rk__child_compact(rk_proc *self, rk__children *all, rk__child *child) {
    rk_term arg = child->spec->restart == RK_TEMPORARY ? RK_NONE : child->arg;
    if (rk__is_none(arg) || rk__is_immediate(arg)) {
        rk__table_find(&all->keys, child->key.bits)->value = arg.bits;
        free_child(self, all, child);
    }
}

rk_term rk__child_status(const rk__child *child) {
    if (rk__child_is_restarting(child))
        return rk_atom("restarting");
    return child->state == RK_CHILD_RUNNING ? child->key : RK_ATOM(undefined);
}

rk_term rk__child_status_at(const rk__entry *entry) {
    return record_at(entry) ? rk__child_status(record_at(entry)) : rk__term(entry->key);
}

static void set_state(rk_proc *self, rk__children *all, rk__child *child, rk__child_state state,
                      rk_term key) {
    if (!rk__is_none(child->timer))
        rk_cancel_timer(self, child->timer);
    child->timer = RK_NONE;
    if (child->state == RK_CHILD_RUNNING)
        child->last_pid = child->key;
    if (!rk__is_none(child->key))
        rk__table_remove(&all->keys, rk__table_find(&all->keys, child->key.bits));
    child->key = key;
    all->restarting -= rk__child_is_restarting(child);
    child->state = state;
    all->restarting += rk__child_is_restarting(child);
    if (!rk__is_none(key) && !rk__table_set(&all->keys, key.bits, (uintptr_t)child))
        rk__fail_allocation(self);
}

void rk__child_mark(rk_proc *self, rk__children *all, rk__child *child, rk__child_state state) {
    rk_term key = RK_NONE;
    if (state != RK_CHILD_STOPPED)
        key = rk__is_none(child->key) ? rk_make_ref(self) : child->key;
    set_state(self, all, child, state, key);
}

void rk__child_report(rk_proc *self, const char *what, rk_term id, rk_term pid, rk_term reason) {
    rk_log(self, RK_LOG_ERROR, rk_make(self, "#{id => %, pid => %, reason => %}", id, pid, reason),
           "%s", what);
}

/* Starting */

static void mark_supervised(rk_term pid) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(pid, &state);
    if (proc)
        rk__unlock(proc, state | RK_SUPERVISED);
}

rk_status rk__child_start(rk_proc *self, rk__children *all, rk__child *child) {
    const rk_child *spec = child->spec;
    rk_spawn_options options = spec->options ? *spec->options : (rk_spawn_options){0};
    options.link = true;
    options.monitor = NULL;
    if (spec->named)
        options.name = child->id;
    rk_term pid;
    rk_status status;
    if (spec->run)
        status = rk__spawn_named(self, spec->run, spec->run, child->arg, &options, &pid);
    else if (spec->server)
        status = rk__server_start(self, spec->server, child->arg, &options, &pid);
    else
        status = rk__supervisor_start(self, spec->supervisor, child->arg, &options, &pid);
    if (status != RK_OK)
        return status;
    if (!rk__is_none(pid))
        mark_supervised(pid);
    if (!rk__is_none(pid) && !rk__is_none(child->last_pid))
        RK_EMIT(process_restart, pid.bits, child->last_pid.bits, rk__pid_of(self).bits);
    child->started = rk_now();
    set_state(self, all, child, rk__is_none(pid) ? RK_CHILD_STOPPED : RK_CHILD_RUNNING, pid);
    return RK_OK;
}

/* Stopping */

static bool is_brutal(const rk_child *spec) {
    return rk__shutdown_of(spec).ns <= 0;
}

static int64_t deadline_for(const rk_child *spec) {
    return rk__deadline_of(rk__shutdown_of(spec));
}

/* Sends the child its exit signal, and returns a monitor of the child. */
static rk_term ask_to_stop(rk_proc *self, const rk_child *spec, rk_term pid) {
    rk_term ref = rk_monitor(self, pid);
    rk_send_exit(self, pid, is_brutal(spec) ? RK_ATOM(kill) : RK_ATOM(shutdown));
    return ref;
}

static void judge_end(rk_proc *self, const rk_child *spec, rk_term id, rk_term pid,
                      rk_term reason) {
    if (!rk__is_orderly(reason) && !rk__same(reason, RK_ATOM(noproc)) &&
        !(is_brutal(spec) && rk__same(reason, RK_ATOM(killed))))
        rk__child_report(self, "a child did not stop cleanly", id, pid, reason);
}

static void stop_child(rk_proc *self, rk__children *all, rk__child *child) {
    if (child->state == RK_CHILD_RUNNING) {
        rk_term ref = ask_to_stop(self, child->spec, child->key), reason;
        for (int64_t until = deadline_for(child->spec);
             rk__await_down(self, ref, until, &reason) != RK_OK; until = RK_NEVER)
            rk_kill(self, child->key);
        judge_end(self, child->spec, child->id, child->key, reason);
    }
    rk__child_mark(self, all, child, RK_CHILD_STOPPED);
}

void rk__child_terminate(rk_proc *self, rk__children *all, rk__child *child, bool for_restart) {
    rk_term pid = child->key;
    stop_child(self, all, child);
    if (!for_restart || child->spec->restart == RK_TEMPORARY)
        rk__os_signals_forget(self, pid);
    rk__child_retire(self, all, child);
}

static bool is_running(const rk__entry *entry) {
    return !record_at(entry) || record_at(entry)->state == RK_CHILD_RUNNING;
}

/* Takes messages until `running` children have ended or the time is up, and returns how many have
 * not. It drops the other messages: their senders learn of the supervisor's end in any case. */
static size_t await_ends(rk_proc *self, const rk__children *all, size_t running, int64_t until) {
    for (rk_term message, pid, reason; running > 0 && (until == 0 || !rk__has_passed(until));) {
        if (rk__is_none(message = rk_receive(self, (rk_time){until, RK_TIME_DEADLINE})))
            break;
        if (rk_match(self, message, "{'DOWN', _, process, %, %}", &pid, &reason) &&
            rk__table_find(&all->keys, pid.bits)) {
            judge_end(self, all->pattern, RK_ATOM(undefined), pid, reason);
            running--;
        }
    }
    return running;
}

static void stop_together(rk_proc *self, const rk__children *all) {
    size_t running = 0;
    for (rk__entry *entry = NULL; (entry = rk__table_next(&all->keys, entry));) {
        if (is_running(entry)) {
            ask_to_stop(self, all->pattern, rk__term(entry->key));
            running = await_ends(self, all, running + 1, 0); /* so no backlog builds */
        }
    }
    /* The time counts from here, so that the last child to be told has all of it. */
    running = await_ends(self, all, running, deadline_for(all->pattern));
    for (rk__entry *entry = NULL; running > 0 && (entry = rk__table_next(&all->keys, entry));)
        if (is_running(entry))
            rk_kill(self, rk__term(entry->key));
    await_ends(self, all, running, RK_NEVER);
}

void rk__children_stop(rk_proc *self, rk__children *all) {
    if (all->pattern) {
        stop_together(self, all);
        return;
    }
    for (rk__node *node = all->list.last; node; node = node->previous)
        stop_child(self, all, rk__child_at(node));
}
