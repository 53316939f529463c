/* signal.c: what each signal does to the process that it reaches. */
#include "process/signal/signal.h"

#include "process/call.h"
#include "process/lifecycle/exit.h"
#include "process/mailbox/bound.h"
#include "process/mailbox/inbox.h"
#include "process/signal/delayed_signals.h"
#include "process/signal/link_set.h"
#include "term/core/atom.h"

static rk_status deliver_to_alias(const rk__signal *signal) {
    if (!rk__boxed_is(signal->to, RK_BOX_ALIAS))
        return RK_NOPROC;
    rk_term ref = rk__field(signal->to, 0);
    rk__delivery delivery;
    rk_status status = rk__delivery_open(&delivery, rk__field(signal->to, 1), signal->payload);
    if (status != RK_OK)
        return status;
    rk__extras *extras = rk__extras_if_any(delivery.to);
    if (extras && rk__same(rk__calling(extras), ref)) {
        rk__set_calling(extras, RK_NONE); /* a call takes one reply */
    } else if (!rk__link_set_find(delivery.to, RK_LINK_KIND_ALIAS, ref)) {
        rk__delivery_abort(&delivery);
        return RK_NOPROC;
    }
    rk__delivery_commit(&delivery, signal->from);
    return RK_OK;
}

static rk_status change_links(const rk__signal *signal) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(signal->to, &state);
    if (!proc)
        return RK_NOPROC;
    bool done = true;
    if (signal->kind == RK_SIGNAL_LINK)
        done = rk__link_add(proc, signal->from);
    else if (signal->kind == RK_SIGNAL_UNLINK)
        rk__link_remove(proc, signal->from);
    else if (signal->kind == RK_SIGNAL_MONITOR)
        done = rk__link_set_add(proc, RK_LINK_KIND_WATCHER, signal->ref, signal->from.bits);
    else
        rk__link_set_take(proc, RK_LINK_KIND_WATCHER, signal->ref);
    rk__unlock(proc, state);
    return done ? RK_OK : RK_NO_MEMORY;
}

typedef enum {
    IGNORED,
    TRAPPED,
    FATAL
} exit_effect;

static bool is_untrappable(const rk__signal *signal) {
    return signal->kind == RK_SIGNAL_EXIT && rk__same(signal->payload, RK_ATOM(kill));
}

static exit_effect effect_of(const rk__signal *signal, uint64_t state) {
    if (state & RK_TRAPS && !is_untrappable(signal))
        return TRAPPED;
    bool to_itself = signal->kind == RK_SIGNAL_EXIT && rk__same(signal->from, signal->to);
    return !rk__same(signal->payload, RK_ATOM(normal)) || to_itself ? FATAL : IGNORED;
}

/* The message or the reason must be packed before the receiver is locked. So the effect is judged
 * once to choose what to pack, and again under the lock, in case the receiver has changed whether
 * it traps. */
static rk_status deliver_exit(const rk__signal *signal) {
    rk_proc *proc = rk__record_of(signal->to);
    for (uint64_t state = rk__observe(proc); rk__state_is_of(state, signal->to);) {
        exit_effect effect = effect_of(signal, state);
        rk__message *message = NULL;
        if (effect == TRAPPED)
            message =
                rk__message_pack(RK_LOCAL_TUPLE(3, RK_ATOM(EXIT), signal->from, signal->payload));
        else if (effect == FATAL && !is_untrappable(signal))
            message = rk__message_pack(signal->payload);
        /* Ending processes is how memory comes back, so `no_memory` must be able to do without. */
        bool starved = !message && effect != IGNORED && !is_untrappable(signal);
        if (starved && !(effect == FATAL && rk__same(signal->payload, RK_ATOM(no_memory))))
            return RK_NO_MEMORY;
        state = rk__lock_record(proc, signal->to);
        bool as_judged = state && effect_of(signal, state) == effect;
        bool applies =
            as_judged && (signal->kind == RK_SIGNAL_EXIT || rk__link_remove(proc, signal->from));
        if (applies && effect == TRAPPED) {
            rk__delivery_commit(&(rk__delivery){proc, state, .message = message}, signal->from);
            return RK_OK;
        }
        if (applies && effect == FATAL) {
            rk__kill_locked(proc, starved && !(state & RK_KILLED) ? state | RK_STARVED : state,
                            message);
            return RK_OK;
        }
        if (state)
            rk__unlock(proc, state);
        rk__message_free(message);
        if (as_judged)
            return RK_OK;
    }
    return RK_NOPROC;
}

/* A 'DOWN' names the target as the watcher did, which only the watcher's link set knows. So the
 * 'DOWN' of a monitor by name is built a second time. */
static rk_status deliver_down(const rk__signal *signal) {
    rk__named_target target = {0};
    for (;;) {
        rk_term by_name = RK_LOCAL_TUPLE(2, target.name, target.node);
        rk_term by_pid = rk__is_none(signal->from) ? RK_ATOM(undefined) : signal->from;
        rk_term down = RK_LOCAL_TUPLE(5, RK_ATOM(DOWN), signal->ref, RK_ATOM(process),
                                      rk__is_none(target.name) ? by_pid : by_name, signal->payload);
        rk__delivery delivery;
        rk_status status = rk__delivery_open(&delivery, signal->to, down);
        if (status != RK_OK)
            return status;
        uint64_t value = rk__link_set_find(delivery.to, RK_LINK_KIND_MONITOR, signal->ref);
        if (value && rk__same(rk__monitor_target(value).name, target.name)) {
            rk__monitor_free(rk__link_set_take(delivery.to, RK_LINK_KIND_MONITOR, signal->ref));
            rk__delivery_commit(&delivery, signal->from);
            return RK_OK;
        }
        if (value)
            target = rk__monitor_target(value);
        rk__delivery_abort(&delivery);
        if (!value)
            return RK_OK;
    }
}

rk_status rk__signal_apply(const rk__signal *signal) {
    switch (signal->kind) {
    case RK_SIGNAL_MESSAGE:
        return rk__is_local_pid(signal->to) ? rk__post(signal->from, signal->to, signal->payload)
                                            : deliver_to_alias(signal);
    case RK_SIGNAL_EXIT:
    case RK_SIGNAL_LINK_EXIT:
        return deliver_exit(signal);
    case RK_SIGNAL_DOWN:
        return deliver_down(signal);
    default:
        return change_links(signal);
    }
}

rk_status rk__signal_deliver(const rk__signal *signal) {
    return RK_UNLIKELY(rk__is_seeded) && rk__delayed_signals_takes(signal)
               ? RK_OK
               : rk__signal_apply(signal);
}

static bool meets_bound(const rk__signal *signal) {
    bool is_mail = signal->kind == RK_SIGNAL_MESSAGE && rk__is_local_pid(signal->to);
    uint64_t state = rk__observe(is_mail ? rk__record_of(signal->to) : NULL);
    return RK_UNLIKELY(state & RK_BOUNDED) && rk__state_is_of(state, signal->to);
}

/* Null if memory has run out. */
static rk__message *pack_for_bound(const rk__signal *signal) {
    if (rk__is_seeded)
        rk__delayed_signals_flush(signal->from, signal->to);
    return rk__message_pack(signal->payload);
}

rk_status rk__signal_from_peer(const rk__signal *signal) {
    if (!meets_bound(signal))
        return rk__signal_deliver(signal);
    rk__message *message = pack_for_bound(signal);
    return message ? rk__bound_post(signal->from, signal->to, message) : RK_NO_MEMORY;
}

rk_status rk__signal_admit(rk_proc *self, const rk__signal *signal, size_t backlog,
                           int64_t patience) {
    if (!meets_bound(signal))
        return rk__signal_deliver(signal);
    rk__message *message = pack_for_bound(signal);
    return message ? rk__bound_admit(self, signal->to, message, backlog, patience) : RK_NO_MEMORY;
}

rk_status rk__signal_send(rk_proc *self, const rk__signal *signal) {
    return rk__is_local_pid(signal->to) ? rk__signal_deliver(signal)
                                        : rk__route(self, signal, RK_NEVER);
}
