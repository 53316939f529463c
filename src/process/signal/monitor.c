/* monitor.c: monitors and aliases, as a process asks for them.
 *
 * The monitor's entry in the watcher's link set decides: a 'DOWN' is queued only by whoever removes
 * that entry. So if a demonitor removes the entry no 'DOWN' can come, and if the entry is gone the
 * 'DOWN' is already in the mailbox.
 */
#include "process/signal/monitor.h"

#include "process/mailbox/bookmarks.h"
#include "process/mailbox/send.h"
#include "process/signal/link_set.h"
#include "process/signal/signal.h"
#include "process/wait.h"
#include "rookery/link.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "term/core/status.h"
#include "term/identity/origin.h"

static bool add_own_link(rk_proc *self, rk__link_kind kind, rk_term ref, uint64_t value) {
    uint64_t state = rk__lock_self(self);
    bool added = rk__link_set_add(self, kind, ref, value);
    rk__unlock(self, state);
    return added;
}

static uint64_t take_own_link(rk_proc *self, rk__link_kind kind, rk_term ref) {
    uint64_t state = rk__lock_self(self);
    uint64_t value = rk__link_set_take(self, kind, ref);
    rk__unlock(self, state);
    return value;
}

void rk__monitor_as(rk_proc *self, rk_term target, rk_term ref) {
    rk_term own = rk__pid_of(self), to = rk__resolve(target);
    rk_term pid = rk_is_pid(to) ? to : RK_NONE;
    uint64_t value = target.bits;
    if (!rk_is_pid(target)) {
        rk__named_target *named = rk__pool_alloc(sizeof *named);
        if (!named)
            rk__fail_allocation(self);
        *named = rk__is_atom(target)
                     ? (rk__named_target){pid, target, rk__local_node()}
                     : (rk__named_target){pid, rk__field(target, 0), rk__field(target, 1)};
        value = (uintptr_t)named;
    }
    if (!add_own_link(self, RK_LINK_KIND_MONITOR, ref, value)) {
        rk__monitor_free(value);
        rk__fail_allocation(self);
    }
    rk_status status = RK_NOPROC;
    if (!rk__is_none(to))
        status = rk__signal_send(self, &(rk__signal){RK_SIGNAL_MONITOR, own, to, .ref = ref});
    if (status != RK_OK && status != RK_NO_MEMORY)
        status = rk__signal_deliver(
            &(rk__signal){RK_SIGNAL_DOWN, pid, own, ref, rk__status_atom(status)});
    if (status == RK_NO_MEMORY)
        rk__fail_allocation(self);
}

rk_status rk__monitor_withdraw(rk_proc *self, rk_term watcher, rk_term ref, uint64_t value) {
    rk__named_target target = rk__monitor_target(value);
    rk__monitor_free(value);
    rk_term by_name = RK_LOCAL_TUPLE(2, target.name, target.node);
    return rk__signal_send(self, &(rk__signal){RK_SIGNAL_DEMONITOR, watcher,
                                               rk__is_none(target.pid) ? by_name : target.pid,
                                               .ref = ref});
}

bool rk__demonitor(rk_proc *self, rk_term ref) {
    uint64_t value = take_own_link(self, RK_LINK_KIND_MONITOR, ref);
    if (value && rk__monitor_withdraw(self, rk__pid_of(self), ref, value) == RK_NO_MEMORY)
        rk__fail_allocation(self);
    return value != 0;
}

rk_term rk__ref_of_down(rk_term message) {
    bool is_down = rk__is_tuple_of(message, 5) && rk__same(rk__field(message, 0), RK_ATOM(DOWN));
    return is_down ? rk__field(message, 1) : RK_NONE;
}

bool rk__is_down(rk_term message, const void *ref) {
    rk_term found = rk__ref_of_down(message);
    return !rk__is_none(found) && rk__same(found, *(const rk_term *)ref);
}

rk_term rk_monitor(rk_proc *self, rk_term target) {
    RK_CHECK_ARGUMENT(rk_is_pid(target) || rk__is_atom(target) || rk__is_name_at_node(target),
                      "a pid, a name or {Name, Node}", target);
    rk__yield_point(self, RK_COST_SIGNAL);
    rk_term ref = rk__new_ref(self);
    rk__monitor_as(self, target, ref);
    return ref;
}

bool rk_demonitor(rk_proc *self, rk_term ref) {
    RK_CHECK_ARGUMENT(rk_is_ref(ref), "a reference", ref);
    ref = rk__unaliased(ref);
    bool stopped = rk__immediate_is(ref, RK_IMM_REF) && rk__demonitor(self, ref);
    rk__yield_point(self, RK_COST_SIGNAL);
    return stopped;
}

bool rk_demonitor_flush(rk_proc *self, rk_term ref) {
    if (rk_demonitor(self, ref))
        return true;
    rk_term down;
    ref = rk__unaliased(ref);
    rk__receive_if(self, rk__is_down, &ref, ref, 0, RK_BLOCK_RECEIVE, &down);
    return false;
}

void rk__alias_as(rk_proc *self, rk_term ref) {
    if (!add_own_link(self, RK_LINK_KIND_ALIAS, ref, 1))
        rk__fail_allocation(self);
}

bool rk__unalias(rk_proc *self, rk_term ref) {
    return take_own_link(self, RK_LINK_KIND_ALIAS, ref) != 0;
}

rk_term rk_alias(rk_proc *self) {
    rk_term ref = rk__new_ref(self);
    rk__alias_as(self, ref);
    rk__word *alias = rk__alloc_boxed(self, RK_BOX_ALIAS, 2, 0);
    alias[1] = ref.bits;
    alias[2] = rk__pid_of(self).bits;
    return rk__boxed_at(alias);
}

bool rk_unalias(rk_proc *self, rk_term alias) {
    RK_CHECK_ARGUMENT(rk_is_ref(alias), "a reference", alias);
    return rk__boxed_is(alias, RK_BOX_ALIAS) && rk__unalias(self, rk__field(alias, 0));
}
