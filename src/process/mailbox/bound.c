/* bound.c: senders that find no room wait in line, each with its message. The receiver moves those
 * messages in as room appears, so nobody can push in, and a woken sender has nothing left to do.
 * The receiver's lock guards it all. */
#include "process/mailbox/bound.h"

#include "process/lifecycle/exit.h"
#include "process/mailbox/inbox.h"
#include "process/wait.h"
#include "term/core/atom.h"

typedef struct rk__bound {
    size_t max_count, max_bytes, count, bytes;
    rk_overflow overflow;
    rk__list line;
} bound;

/* It is the sender's, but not on its stack, which others may not touch. */
typedef struct {
    rk__node node;
    rk_term sender, from;
    rk__message *message; /* null once it has been let in */
    bool in_line;
} waiter;

static bound *bound_of(rk_proc *proc) {
    return rk__extras_if_any(proc)->bound;
}

bool rk__bound_create(rk_proc *proc, const rk_mailbox_options *options) {
    rk__extras *extras = rk__extras_of(proc);
    if (!extras || !(extras->bound = rk__pool_alloc(sizeof(bound))))
        return false;
    *extras->bound = (bound){.max_count = options->max_count ? options->max_count : SIZE_MAX,
                             .max_bytes = options->max_bytes ? options->max_bytes : SIZE_MAX,
                             .overflow = options->overflow};
    return true;
}

void rk__bound_free(bound *limits) {
    rk__pool_free(limits, sizeof *limits);
}

static size_t weigh(const bound *limits, const rk__message *message) {
    return limits->max_bytes == SIZE_MAX ? 0 : rk__message_weight(message);
}

static bool has_room(const bound *limits, const rk__message *message) {
    return limits->count == 0 || (limits->count < limits->max_count &&
                                  limits->bytes + weigh(limits, message) <= limits->max_bytes);
}

void rk__bound_add(rk_proc *proc, const rk__message *message) {
    bound *limits = bound_of(proc);
    limits->count++;
    limits->bytes += weigh(limits, message);
}

static uint64_t admit(rk_proc *proc, uint64_t state, rk_term from, rk__message *message) {
    if (RK_METERING(message_bytes))
        rk__note_send(from, rk__pid_of(proc), message, 0);
    return rk__inbox_append(proc, state, from, message);
}

/* Takes waiters out of the line of the locked `proc`, while they fit or it is closing, and unlocks
 * it. Each is notified with no lock held. */
static void serve_line(rk_proc *proc, uint64_t state) {
    rk_term pid = rk__pid_of(proc);
    do {
        bound *limits = bound_of(proc);
        waiter *first =
            limits->line.first ? RK_CONTAINER_OF(limits->line.first, waiter, node) : NULL;
        if (!first || !(state & RK_CLOSING || has_room(limits, first->message))) {
            rk__unlock(proc, state);
            return;
        }
        rk_term sender = first->sender;
        rk__list_remove(&limits->line, &first->node);
        first->in_line = false;
        if (state & RK_CLOSING) {
            rk__unlock(proc, state);
        } else {
            state = admit(proc, state, first->from, first->message);
            first->message = NULL;
            rk__inbox_unlock(proc, state);
        }
        rk__notify(sender);
    } while ((state = rk__lock_record(proc, pid)));
}

void rk__bound_remove(rk_proc *self, const rk__message *message) {
    bound *limits = bound_of(self);
    size_t weight = weigh(limits, message);
    uint64_t state = rk__lock_self(self);
    limits->count--;
    limits->bytes -= weight;
    serve_line(self, state);
}

void rk__bound_close(rk_proc *self) {
    serve_line(self, rk__lock_self(self));
}

/* Waits until `place` has left the line, one way or another. */
static rk_status wait_in_line(rk_proc *self, rk_term to, waiter *place, int64_t deadline) {
    self->awaited = NULL;
    for (;;) {
        rk_status status = rk__wait(self, deadline, false, RK_BLOCK_MAILBOX_FULL);
        uint64_t state;
        rk_proc *proc = rk__lock_pid(to, &state);
        bool in_line = proc && place->in_line;
        if (in_line && status != RK_OK) {
            rk__list_remove(&bound_of(proc)->line, &place->node);
            serve_line(proc, state); /* a smaller message behind it may fit */
            return status;
        }
        if (proc)
            rk__unlock(proc, state);
        if (!in_line)
            return place->message ? RK_NOPROC : RK_OK;
    }
}

static void kill_as_full(rk_proc *proc, uint64_t state) {
    rk__kill_locked(proc, state, rk__message_pack(RK_ATOM(mailbox_full)));
}

/* What becomes of a message that finds the locked `proc` full. It stays locked only if the sender
 * is to wait, at `*place`. */
static rk_status overflow(rk_proc *self, rk_proc *proc, uint64_t state, waiter **place,
                          int64_t deadline) {
    bound *limits = bound_of(proc);
    if (limits->overflow == RK_OVERFLOW_KILL) {
        kill_as_full(proc, state);
        return RK_NOPROC;
    }
    rk_status status = limits->overflow == RK_OVERFLOW_REFUSE ? RK_FULL : RK_TIMEOUT;
    if (status == RK_TIMEOUT && deadline != 0) {
        *place = rk__can_wait(self, deadline) ? rk__pool_alloc(sizeof **place) : NULL;
        status = *place ? RK_OK : RK_NO_MEMORY;
    }
    if (status != RK_OK)
        rk__unlock(proc, state);
    return status;
}

rk_status rk__bound_send(rk_proc *self, rk_term from, rk_term to, rk__message *message,
                         int64_t deadline) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(to, &state);
    if (proc && !(state & (RK_CLOSING | RK_KILLED)) && !bound_of(proc)->line.first &&
        has_room(bound_of(proc), message)) {
        rk__inbox_unlock(proc, admit(proc, state, from, message));
        return RK_OK;
    }
    waiter *place = NULL;
    rk_status status = RK_NOPROC;
    if (proc && state & (RK_CLOSING | RK_KILLED))
        rk__unlock(proc, state);
    else if (proc)
        status = overflow(self, proc, state, &place, deadline);
    if (place) {
        *place =
            (waiter){.sender = rk__pid_of(self), .from = from, .message = message, .in_line = true};
        rk__list_append(&bound_of(proc)->line, &place->node);
        rk__unlock(proc, state);
        status = wait_in_line(self, to, place, deadline);
        message = place->message;
        rk__pool_free(place, sizeof *place);
    }
    if (message)
        rk__message_free(message);
    if (status == RK_NO_MEMORY)
        rk__fail_to_wait(self);
    return status;
}

rk_status rk__bound_post(rk_term from, rk_term to, rk__message *message) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(to, &state);
    if (proc &&
        (bound_of(proc)->overflow != RK_OVERFLOW_KILL || has_room(bound_of(proc), message))) {
        rk__inbox_unlock(proc, admit(proc, state, from, message));
        return RK_OK;
    }
    if (proc)
        kill_as_full(proc, state);
    rk__message_free(message);
    return RK_NOPROC;
}
