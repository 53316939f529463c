/* bound.c: senders that find no room wait in a queue, each with its message. The receiver moves
 * those messages in as room appears, so nobody can push in, and a woken sender has nothing left to
 * do. Another PE waits in the same queue, with no message, to be told that there is room. The
 * receiver's lock guards the bound and the queue. */
#include "process/mailbox/bound.h"

#include "process/lifecycle/exit.h"
#include "process/mailbox/inbox.h"
#include "process/wait.h"
#include "process/wait_queue.h"
#include "term/core/atom.h"

typedef struct rk__bound {
    size_t max_count, max_bytes, count, bytes;
    uint32_t taken; /* counts the messages that have left, and wraps */
    rk_overflow overflow;
    rk__wait_queue senders;
    rk__table askers; /* the PEs that are among the senders; see key_of */
} bound;

typedef struct {
    rk__waiter waiter;
    rk_term to;
    rk__message *message; /* null once it has been let in */
    size_t backlog;       /* the bytes by which it may pass the bound */
    rk__asker asker;      /* if it is a PE; then the queue owns this record */
} blocked_sender;

_Atomic bool rk__has_seen_a_bound;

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
    if (!atomic_load_explicit(&rk__has_seen_a_bound, memory_order_relaxed))
        atomic_store_explicit(&rk__has_seen_a_bound, true, memory_order_relaxed);
    return true;
}

void rk__bound_free(bound *limits) {
    rk__table_clear(&limits->askers);
    rk__pool_free(limits, sizeof *limits);
}

static size_t weigh(const rk__message *message) {
    return RK_LIKELY(!message->has_handles && !message->is_large && !message->is_view)
               ? rk__message_size(message->length)
               : rk__message_weight(message);
}

static bool has_any_room(const bound *limits) {
    return limits->count < limits->max_count && limits->bytes < limits->max_bytes;
}

static bool has_room(const bound *limits, const rk__message *message) {
    return limits->count == 0 ||
           (limits->count < limits->max_count &&
            (limits->max_bytes == SIZE_MAX || limits->bytes + weigh(message) <= limits->max_bytes));
}

/* Whether the mailbox has room, or would be within `backlog` bytes of its bound. A bound on the
 * count alone allows no bytes of its own. */
static bool fits(const bound *limits, const rk__message *message, size_t backlog) {
    if (has_room(limits, message))
        return true;
    size_t allowed = limits->max_bytes == SIZE_MAX ? 0 : limits->max_bytes;
    return backlog > 0 && limits->bytes + weigh(message) <= allowed + rk__min(backlog, ~allowed);
}

void rk__bound_add(rk_proc *proc, const rk__message *message) {
    bound *limits = bound_of(proc);
    limits->count++;
    limits->bytes += weigh(message);
}

static uint64_t key_of(rk__asker asker) {
    return ((uint64_t)asker.pe + 1) << 32 |
           (rk__is_atom(asker.name) ? rk__payload(asker.name) + 1 : 0);
}

static rk__room room_of(const bound *limits) {
    return (rk__room){RK_ROOM_SOME, limits->max_count - limits->count,
                      limits->max_bytes - limits->bytes};
}

/* Tells the PE that has just left the queue of the locked `proc` its room, and unlocks `proc`. */
static void serve_asker(rk_proc *proc, uint64_t state, blocked_sender *sender) {
    rk__asker asker = sender->asker;
    rk__room room =
        state & RK_CLOSING ? (rk__room){.state = RK_ROOM_UNBOUNDED} : room_of(bound_of(proc));
    rk__table_pop(&bound_of(proc)->askers, key_of(asker));
    rk__unlock(proc, state);
    rk__pool_free(sender, sizeof *sender);
    asker.tell(asker.pe, asker.name, room);
}

static bool may_go(const bound *limits, const blocked_sender *sender) {
    return sender->asker.tell ? has_any_room(limits)
                              : fits(limits, sender->message, sender->backlog);
}

/* Lets in the blocked senders of the locked `proc` while their messages fit, or turns them all away
 * if `proc` is closing. Unlocks `proc`, and notifies each sender with no lock held. */
static void serve_senders(rk_proc *proc, uint64_t state) {
    rk_term pid = rk__pid_of(proc);
    do {
        bound *limits = bound_of(proc);
        rk__node *node = limits->senders.first;
        blocked_sender *first = node ? RK_CONTAINER_OF(node, blocked_sender, waiter.node) : NULL;
        if (!first || !(state & RK_CLOSING || may_go(limits, first))) {
            rk__unlock(proc, state);
            return;
        }
        rk_term sender = rk__wait_queue_pop(&limits->senders);
        if (first->asker.tell) {
            serve_asker(proc, state, first);
            continue;
        }
        if (state & RK_CLOSING) {
            rk__unlock(proc, state);
        } else {
            state = rk__inbox_append(proc, state, sender, first->message);
            first->message = NULL;
            rk__inbox_unlock(proc, state);
        }
        rk__notify(sender);
    } while ((state = rk__lock_record(proc, pid)));
}

void rk__bound_remove(rk_proc *self, const rk__message *message) {
    bound *limits = bound_of(self);
    size_t weight = weigh(message);
    uint64_t state = rk__lock_self(self);
    limits->count--;
    limits->taken++;
    limits->bytes -= weight;
    serve_senders(self, state);
}

void rk__bound_close(rk_proc *self) {
    serve_senders(self, rk__lock_self(self));
}

/* A sender's wait is over once the receiver has taken it out of the queue. A sender that gives up
 * leaves the queue here, under the lock of its last check. */
static rk__wait_verdict check_served(rk__wait_spec *wait) {
    blocked_sender *sender = wait->subject;
    uint64_t state;
    rk_proc *proc = rk__lock_pid(sender->to, &state);
    bool queued = proc && sender->waiter.queued;
    if (queued && wait->status != RK_OK) {
        rk__waiter_leave(&sender->waiter, &bound_of(proc)->senders);
        serve_senders(proc, state); /* a smaller message behind it may fit */
    } else if (proc) {
        rk__unlock(proc, state);
    }
    return queued ? RK_WAIT_BLOCKED : RK_WAIT_OVER;
}

/* Unlocks the full `proc`, and waits until it has let `*message` in, which is then null. */
static rk_status await_room(rk_proc *self, rk_proc *proc, uint64_t state, rk__message **message,
                            size_t backlog, int64_t deadline) {
    blocked_sender *sender = rk__pool_alloc(sizeof *sender);
    if (sender) {
        *sender = (blocked_sender){
            {.pid = rk__pid_of(self)}, rk__pid_of(proc), *message, .backlog = backlog};
        rk__waiter_join(&sender->waiter, &bound_of(proc)->senders);
    }
    rk__unlock(proc, state);
    if (!sender)
        return RK_NO_MEMORY;
    rk_status status = rk__wait_until(self, &(rk__wait_spec){.check = check_served,
                                                             .subject = sender,
                                                             .cause = RK_BLOCK_MAILBOX_FULL,
                                                             .owner = sender->to,
                                                             .deadline = deadline});
    *message = sender->message;
    rk__pool_free(sender, sizeof *sender);
    return status == RK_OK && *message ? RK_NOPROC : status;
}

static void kill_as_full(rk_proc *proc, uint64_t state) {
    rk__kill_locked(proc, state, rk__message_pack(RK_ATOM(mailbox_full)));
}

/* Offers `*message` to the locked `proc`, and unlocks it. `*message` is null if it was let in. */
static rk_status offer(rk_proc *self, rk_proc *proc, uint64_t state, rk__message **message,
                       int64_t deadline) {
    const bound *limits = bound_of(proc);
    if (state & (RK_CLOSING | RK_KILLED)) {
        rk__unlock(proc, state);
        return RK_NOPROC;
    }
    if (!limits->senders.first && has_room(limits, *message)) {
        rk__inbox_unlock(proc, rk__inbox_append(proc, state, rk__pid_of(self), *message));
        *message = NULL;
        return RK_OK;
    }
    if (limits->overflow == RK_OVERFLOW_KILL) {
        kill_as_full(proc, state);
        return RK_NOPROC;
    }
    bool refuses = limits->overflow == RK_OVERFLOW_REFUSE;
    if (!refuses && deadline != 0)
        return await_room(self, proc, state, message, 0, deadline);
    rk__unlock(proc, state);
    return refuses ? RK_FULL : RK_TIMEOUT;
}

rk_status rk__bound_send(rk_proc *self, rk_term to, rk__message *message, int64_t deadline) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(to, &state);
    rk_status status = proc ? offer(self, proc, state, &message, deadline) : RK_NOPROC;
    rk__message_free(message);
    if (status == RK_NO_MEMORY || status == RK_CANNOT_WAIT)
        rk__fail_to_wait(self);
    return status;
}

rk_status rk__bound_post(rk_term from, rk_term to, rk__message *message) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(to, &state);
    bool is_within = proc && has_room(bound_of(proc), message);
    if (is_within || (proc && bound_of(proc)->overflow != RK_OVERFLOW_KILL)) {
        rk__inbox_unlock(proc, rk__inbox_append(proc, state, from, message));
        return is_within ? RK_OK : RK_FULL;
    }
    if (proc)
        kill_as_full(proc, state);
    rk__message_free(message);
    return RK_NOPROC;
}

/* One turn of rk__bound_admit, which unlocks `proc`. */
static rk_status offer_with_backlog(rk_proc *self, rk_proc *proc, uint64_t state,
                                    rk__message **message, size_t backlog, int64_t deadline) {
    const bound *limits = bound_of(proc);
    if (limits->overflow != RK_OVERFLOW_WAIT || state & (RK_CLOSING | RK_KILLED))
        return offer(self, proc, state, message, 0);
    if (!fits(limits, *message, backlog))
        return await_room(self, proc, state, message, backlog, deadline);
    rk__inbox_unlock(proc, rk__inbox_append(proc, state, rk__pid_of(self), *message));
    *message = NULL;
    return RK_OK;
}

rk_status rk__bound_admit(rk_proc *self, rk_term to, rk__message *message, size_t backlog,
                          int64_t patience) {
    rk_status status = RK_OK;
    uint32_t taken = 0;
    do {
        uint64_t state;
        rk_proc *proc = rk__lock_pid(to, &state);
        if (proc && status == RK_TIMEOUT && bound_of(proc)->taken == taken) {
            rk__unlock(proc, state);
            break;
        }
        taken = proc ? bound_of(proc)->taken : 0;
        status = proc ? offer_with_backlog(self, proc, state, &message, backlog,
                                           rk__later(rk_now(), patience))
                      : RK_NOPROC;
    } while (status == RK_TIMEOUT && message);
    rk__message_free(message);
    return status == RK_CANNOT_WAIT ? RK_NO_MEMORY : status;
}

/* The room that `to` has for `asker`. If it has none, `*sender` joins the queue and becomes null,
 * unless it is null already or the PE is in the queue: `*waits` says whether that is so. */
static rk__room look_for_room(rk_term to, rk__asker asker, blocked_sender **sender, bool *waits) {
    uint64_t state;
    rk_proc *proc = rk__is_none(to) ? NULL : rk__lock_pid(to, &state);
    rk__room room = {.state = RK_ROOM_UNBOUNDED};
    bound *limits =
        proc && (state & (RK_BOUNDED | RK_CLOSING)) == RK_BOUNDED ? bound_of(proc) : NULL;
    *waits = limits && rk__table_find(&limits->askers, key_of(asker));
    if (limits && limits->overflow != RK_OVERFLOW_KILL) {
        room.state = limits->overflow == RK_OVERFLOW_REFUSE ? RK_ROOM_REFUSED : RK_ROOM_NONE;
        room.count = limits->taken;
        if (!limits->senders.first && has_any_room(limits)) {
            room = room_of(limits);
        } else if (*sender && !*waits && rk__table_insert(&limits->askers, key_of(asker))) {
            rk__waiter_join(&(*sender)->waiter, &limits->senders);
            *sender = NULL;
            *waits = true;
        }
    }
    if (proc)
        rk__unlock(proc, state);
    return room;
}

static bool is_lacking(rk__room room) {
    return room.state == RK_ROOM_NONE || room.state == RK_ROOM_REFUSED;
}

/* The PE is told that there is no room before it joins the queue, so that the later news of room
 * cannot overtake that. Without memory to queue it, the PE is let go. */
void rk__bound_ask(rk_term to, rk__asker asker, bool has_asked) {
    bool waits;
    blocked_sender *sender = NULL;
    rk__room room = look_for_room(to, asker, &sender, &waits);
    if (waits && !has_asked)
        return;
    asker.tell(asker.pe, asker.name, room);
    if (!is_lacking(room))
        return;
    if ((sender = rk__pool_alloc(sizeof *sender)))
        *sender = (blocked_sender){.asker = asker};
    room = look_for_room(to, asker, &sender, &waits);
    if (sender)
        rk__pool_free(sender, sizeof *sender);
    if (!waits)
        asker.tell(asker.pe, asker.name,
                   is_lacking(room) ? (rk__room){.state = RK_ROOM_UNBOUNDED} : room);
}
