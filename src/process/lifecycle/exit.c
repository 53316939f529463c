/* exit.c: a process ends on its own stack, in this order: its clean-ups run; its attachments end;
 * its name goes; it leaves the table; its mailbox and heap are freed; its links and monitors fire.
 * So whoever finds it gone finds its name gone too, and whoever hears from a link or a monitor
 * finds all that it held released. A large heap or backlog is freed earlier, just after the
 * clean-ups, because the process can still yield then.
 *
 * A link that fires only marks the other process, which ends when it next runs. Nothing recurses.
 */
#include "process/lifecycle/exit.h"

#include "process/call.h"
#include "process/label.h"
#include "process/lifecycle/cleanup.h"
#include "process/log/report.h"
#include "process/mailbox/bookmarks.h"
#include "process/mailbox/bound.h"
#include "process/mailbox/lanes.h"
#include "process/names.h"
#include "process/signal/link_set.h"
#include "process/signal/monitor.h"
#include "process/signal/signal.h"
#include "process/timer/alarm.h"
#include "process/timer/timers.h"
#include "rookery/binary.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"

#include <stdio.h>

enum {
    QUICK_BACKLOG = 1000,
    COST_OF_A_FREE = 4,
    FREED_BYTES_PER_COST = 1024
};

rk__server_hooks rk__serving;

void rk__kill_locked(rk_proc *proc, uint64_t state, rk__message *reason) {
    if (reason && !(state & (RK_KILLED | RK_CLOSING))) {
        rk__extras *extras = rk__extras_of(proc);
        if (extras) {
            extras->kill_reason = reason;
            reason = NULL;
        } else {
            state |= RK_STARVED;
        }
    }
    rk__unlock_and_wake(proc, state | RK_KILLED);
    rk__message_free(reason);
}

void rk__kill_pid(rk_term pid, rk__message *reason) {
    uint64_t state;
    rk_proc *proc = rk__is_none(pid) ? NULL : rk__lock_pid(pid, &state);
    if (proc)
        rk__kill_locked(proc, state, reason);
    else
        rk__message_free(reason);
}

void rk__kill_for_memory(rk_term pid, bool too_big) {
    uint64_t state, cause = too_big ? RK_TOO_BIG : RK_STARVED;
    rk_proc *proc = rk__lock_pid(pid, &state);
    if (proc)
        rk__kill_locked(proc, state & RK_KILLED ? state : state | cause, NULL);
}

/* The reason that `self` was killed for. It lies in a message that the record owns. */
static rk_term kill_reason_of(rk_proc *self) {
    uint64_t state = rk__lock_self(self);
    const rk__extras *extras = rk__extras_if_any(self);
    rk_term reason = extras && extras->kill_reason ? extras->kill_reason->term : RK_ATOM(killed);
    rk__unlock(self, state);
    if (!(state & (RK_STARVED | RK_TOO_BIG)))
        return reason;
    reason = state & RK_STARVED ? RK_ATOM(no_memory) : RK_ATOM(max_heap_size);
    rk__report_crash(self, reason, rk_atom_name(reason), false);
    return reason;
}

static void leave_table(rk_proc *self, rk_term reason) {
    uint64_t state = rk__lock_self(self);
    rk__extras *extras = rk__extras_if_any(self);
    if (extras) {
        bool has_timers = extras->timers.first != NULL;
        rk__unlock(self, state | RK_CLOSING);
        if (has_timers)
            rk__timers_drop(self);
        if (state & RK_BOUNDED)
            rk__bound_close(self);
        rk__end_attachments(self, reason);
        state = rk__lock_self(self);
        rk__unname_locked(self);
    }
    if (state & RK_HAS_LANES)
        rk__lanes_close(self, state);
    rk__unlock(self, 0);
}

static void free_mail_and_heap(rk_proc *proc) {
    if (proc->packed_arg)
        rk__message_free((rk__message *)proc->mutator.resume_arg.bits);
    rk__message_queue_splice(&proc->inner, &proc->outer);
    if (proc->inner.first)
        rk__messages_free(proc->inner.first);
    proc->inner = (rk__message_queue){0};
    proc->packed_arg = false;
    if (proc->alarm)
        rk__alarm_free(proc);
    rk__heap_free(proc);
}

static void free_extras(rk__extras *extras) {
    if (extras->label)
        rk__label_free(extras->label);
    rk__message_free(extras->kill_reason);
    if (extras->bound)
        rk__bound_free(extras->bound);
    if (extras->bookmarks)
        rk__bookmarks_free(extras->bookmarks);
    rk__vector_free(&extras->cleanups);
    rk__pool_free(extras, sizeof *extras);
}

void rk__record_clear(rk_proc *proc) {
    free_mail_and_heap(proc);
    if (rk__extras_if_any(proc))
        free_extras(rk__extras_if_any(proc));
    if (proc->links.entries)
        rk__table_clear(&proc->links);
    proc->link = RK_NONE;
    proc->outer_length = 0;
    proc->contention = 0;
    proc->warnings = 0;
}

static rk_status notify_once(rk_proc *self, const rk__entry *link, rk_term reason) {
    rk_term own = rk__pid_of(self), ref = rk__immediate(RK_IMM_REF, link->key >> 8);
    switch ((uint8_t)link->key) {
    case RK_LINK_KIND_ALIAS:
        return RK_OK;
    case RK_LINK_KIND_MONITOR:
        rk__monitor_withdraw(self, own, ref, link->value); /* if it fails, a 'DOWN' is wasted */
        return RK_OK;
    case RK_LINK_KIND_WATCHER:
        return rk__signal_send(
            self, &(rk__signal){RK_SIGNAL_DOWN, own, rk__term(link->value), ref, reason});
    case RK_LINK_KIND_CALLER:
        return rk__caller_notify(rk__term(link->value), own, reason);
    default:
        return rk__signal_send(
            self, &(rk__signal){RK_SIGNAL_LINK_EXIT, own, rk__term(link->key), .payload = reason});
    }
}

/* Fires one link or monitor. A process may be waiting for nothing else, so the signal is never
 * dropped: without memory for the reason it is sent with `no_memory`, and without memory for any
 * signal this waits for some. */
static void notify(rk_proc *self, const rk__entry *link, rk_term reason) {
    for (unsigned rounds = 0; notify_once(self, link, reason) == RK_NO_MEMORY;
         rk__back_off(&rounds))
        if (rounds > 0 && !rk__same(reason, RK_ATOM(normal)))
            reason = RK_ATOM(no_memory);
}

static RK_NOINLINE void break_links(rk_proc *self, rk_term reason) {
    rk__message *kept = rk__is_movable(reason.bits) ? rk__message_pack(reason) : NULL;
    if (kept || !rk__is_movable(reason.bits))
        free_mail_and_heap(self);
    if (kept)
        reason = kept->term;
    if (!rk__is_none(self->link))
        notify(self, &(rk__entry){.key = self->link.bits}, reason);
    /* Links first, so that they have fired by the time of a 'DOWN'. The API does not promise this
     * order, and seeded mode may delay either signal. */
    for (rk__entry *link = NULL; (link = rk__table_next(&self->links, link));)
        if (rk__is_immediate(rk__term(link->key)))
            notify(self, link, reason);
    for (rk__entry *link = NULL; (link = rk__table_next(&self->links, link));)
        if (!rk__is_immediate(rk__term(link->key)))
            notify(self, link, reason);
    rk__task_charge(rk__task_of(self), self->links.count);
    rk__message_free(kept);
}

/* Yields if the turn of the ending process is used up. */
static void share_scheduler(rk_proc *self, uint64_t reductions) {
    if (rk__task_charge(rk__task_of(self), reductions))
        rk__task_yield(rk__task_of(self), false, RK_BLOCK_PREEMPTED);
}

/* Whether the mailbox holds more messages than should be freed in one go. */
static bool has_backlog(rk_proc *self) {
    if (RK_LIKELY(!self->inner.first && !(rk__peek(self) & RK_HAS_MAIL)))
        return false;
    self->mutator.unread = false; /* queueing an unread message could fail */
    rk__inbox_fetch(self);
    return rk__inner_length(self) > QUICK_BACKLOG;
}

/* Senders may add to the mailbox meanwhile, so each round must find it shorter by half. */
static void free_backlog(rk_proc *self) {
    rk__extras *extras = rk__extras_if_any(self);
    if (extras && extras->bookmarks) {
        rk__bookmarks_free(extras->bookmarks);
        extras->bookmarks = NULL;
    }
    for (size_t most = SIZE_MAX; has_backlog(self) && rk__inner_length(self) <= most;) {
        most = rk__inner_length(self) / 2;
        rk__message *message = self->inner.first;
        self->inner = (rk__message_queue){0};
        rk__set_inner_length(self, 0);
        for (rk__message *next; message; message = next) {
            next = message->next;
            size_t bytes = rk__message_bytes(message);
            rk__message_free(message);
            share_scheduler(self, COST_OF_A_FREE + bytes / FREED_BYTES_PER_COST);
        }
    }
}

/* Frees a large heap and a backlog in slices, and lets others run between them. The exit reason may
 * lie in either, so this returns a copy, which `*reason` then names; or null if there is none to
 * free. */
static RK_NOINLINE rk__message *free_in_slices(rk_proc *self, rk_term *reason) {
    rk__message *kept = NULL;
    if (rk__is_movable(reason->bits)) {
        if (!(kept = rk__message_pack(*reason)))
            return NULL;
        self->exit_reason = *reason = kept->term;
    }
    if (rk__heap_is_slow_to_free(&self->mutator.heap))
        while (!rk__heap_free_slice(self))
            share_scheduler(self, 0);
    free_backlog(self);
    return kept;
}

rk__worker *rk__end(rk_proc *self, rk_term reason) {
    rk_term own = rk__pid_of(self);
    if (RK_UNLIKELY(self->exiting)) { /* a clean-up has failed; the first bad reason stands */
        if (!rk__same(self->exit_reason, RK_ATOM(normal)))
            reason = self->exit_reason;
    } else if (RK_UNLIKELY(rk__peek(self) & RK_KILLED)) {
        reason = kill_reason_of(self);
    }
    self->exiting = true;
    rk__leave_regions(self);
    self->exit_reason = reason; /* this frame keeps it in place */
    if (rk__extras_if_any(self))
        rk__run_cleanups(self);
    if (!rk__task_is_attached(rk__task_of(self))) /* a thread leaves its `catch` by itself */
        rk__task_end_catches(rk__task_of(self));
    rk__message *kept_reason = NULL;
    if (RK_UNLIKELY(rk__heap_is_slow_to_free(&self->mutator.heap) || has_backlog(self)))
        kept_reason = free_in_slices(self, &reason);
    if (RK_TELEMETRY_ON(process))
        rk__note_exit(self, reason);
    leave_table(self, reason);

    const rk__extras *extras = rk__extras_if_any(self);
    if (extras && !rk__is_none(rk__callee(extras)))
        rk__caller_leave(own, rk__callee(extras));
    if (!rk__is_none(self->link) || self->links.count > 0)
        break_links(self, reason);
    if (RK_UNLIKELY(kept_reason))
        rk__message_free(kept_reason);
    rk__record_clear(self);
    rk__worker *worker = rk__task_end(rk__task_of(self));
    rk__slots_give(&rk__processes.table, rk__payload(own));
    return worker;
}

static rk__departure depart(rk_proc *self, rk_term reason, rk__ending how) {
    if (RK_UNLIKELY(self->serves))
        reason = rk__serving.finish(self, reason, how);
    bool attached = rk__task_is_attached(rk__task_of(self));
    rk__worker *worker = rk__end(self, reason);
    if (RK_LIKELY(!attached))
        return rk__worker_move_on(worker);
    rk__thread_detach(worker);
    pthread_exit(NULL);
}

static RK_NORETURN void exit_with(rk_proc *self, rk_term reason, rk__ending how) {
    depart(self, reason, how);
    __builtin_unreachable();
}

rk__departure rk__exit_normally(rk_proc *self) {
    return depart(self, RK_ATOM(normal), RK_ENDS_BY_EXIT);
}

void rk__end_with_thread(rk__task *task) {
    rk_proc *self = rk__proc_of(task);
    rk__forget_local_cleanups(self);
    rk__thread_detach(rk__end(self, RK_ATOM(normal)));
}

void rk_exit(rk_proc *self, rk_term reason) {
    RK_CHECK_TERM(reason);
    exit_with(self, reason, RK_ENDS_BY_EXIT);
}

static RK_NORETURN RK_COLD void fail_status(rk_proc *self, rk_status status, const char *file,
                                            size_t line) {
    if (status == RK_CANCELLED && rk__peek(self) & RK_KILLED)
        rk__exit_killed(self);
    char where[400];
    (void)snprintf(where, sizeof where, "%s:%zu: %s", file ? file : "", line,
                   rk_status_text(status));
    rk__fail_with("badmatch", rk_tuple2(self, RK_ATOM(error), rk_reason(self)), where);
}

void rk_assert_ok_at(rk_proc *self, rk_status status, const char *file, size_t line) {
    if (RK_UNLIKELY(status != RK_OK))
        fail_status(self, status, file, line);
}

void rk__exit_killed(rk_proc *self) {
    exit_with(self, RK_ATOM(killed), RK_ENDS_BY_EXIT);
}

void rk__fail_task(rk__task *task, const char *kind, rk_term value, const char *text, bool bare) {
    rk_proc *self = rk__proc_of(task);
    rk_term reason;
    if (rk_try_atom(kind, strlen(kind), &reason) != RK_OK)
        reason = RK_ATOM(error);
    if (!bare)
        reason = rk_tuple2(self, reason, rk__is_none(value) ? rk_text(self, text) : value);
    rk__report_crash(self, reason, bare || !rk__is_none(value) ? text : NULL, !bare);
    exit_with(self, reason, bare ? RK_ENDS_STARVED : RK_ENDS_BY_FAILURE);
}
