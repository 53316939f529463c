/* link.c: links and exit signals, as a process asks for them. A link to a remote pid is kept twice:
 * in the process's own link set, and in the peer's link table. link_table.h follows it from
 * there. */
#include "rookery/link.h"

#include "process/signal/link_set.h"
#include "process/signal/signal.h"
#include "process/wait.h"
#include "rookery/term.h"
#include "telemetry/emit.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/status.h"
#include "term/identity/home.h"

/* Locks `self` and a local `pid`, the lower address first. Null, with only `self` locked, if the
 * other has ended or is remote. A local link thus changes at both ends at once. */
static rk_proc *lock_pair(rk_proc *self, uint64_t *own_state, rk_term pid, uint64_t *state) {
    rk_proc *other = rk__is_local_pid(pid) ? rk__record_of(pid) : NULL;
    bool other_first = (uintptr_t)other < (uintptr_t)self;
    *state = other && other_first ? rk__lock_record(other, pid) : 0;
    *own_state = rk__lock_self(self);
    if (other && other != self && !other_first)
        *state = rk__lock_record(other, pid);
    return *state ? other : NULL;
}

static void check_memory(rk_proc *self, rk_status status) {
    if (status == RK_NO_MEMORY)
        rk__fail_allocation(self);
}

void rk_link(rk_proc *self, rk_term pid) {
    RK_CHECK_ARGUMENT(rk_is_pid(pid), "a pid", pid);
    rk__yield_point(self, RK_COST_SIGNAL);
    rk_term own = rk__pid_of(self);
    if (rk__same(pid, own))
        return;
    uint64_t own_state, state;
    rk_proc *other = lock_pair(self, &own_state, pid, &state);
    bool existed = rk__is_linked(self, pid);
    bool added = existed || (rk__link_add(self, pid) && (!other || rk__link_add(other, own)));
    if (other)
        rk__unlock(other, state);
    rk__unlock(self, own_state);
    if (!added)
        rk__fail_allocation(self);
    if (existed)
        return;
    RK_EMIT(process_link, own.bits, rk__logged_pid(pid));

    rk_status status = other ? RK_OK : RK_NOPROC;
    if (!rk__is_local_pid(pid))
        status = rk__signal_send(self, &(rk__signal){RK_SIGNAL_LINK, .from = own, .to = pid});
    check_memory(self, status);
    if (status != RK_OK) {
        check_memory(self, rk__signal_deliver(&(rk__signal){RK_SIGNAL_LINK_EXIT, pid, own,
                                                            .payload = rk__status_atom(status)}));
        rk__heed_kill(self);
    }
}

void rk_unlink(rk_proc *self, rk_term pid) {
    RK_CHECK_ARGUMENT(rk_is_pid(pid), "a pid", pid);
    rk_term own = rk__pid_of(self);
    uint64_t own_state, state;
    rk_proc *other = lock_pair(self, &own_state, pid, &state);
    bool existed = rk__link_remove(self, pid);
    if (other) {
        rk__link_remove(other, own);
        rk__unlock(other, state);
    }
    rk__unlock(self, own_state);
    if (existed)
        RK_EMIT(process_unlink, own.bits, rk__logged_pid(pid));
    if (existed && !rk__is_local_pid(pid))
        check_memory(
            self, rk__signal_send(self, &(rk__signal){RK_SIGNAL_UNLINK, .from = own, .to = pid}));
    rk__yield_point(self, RK_COST_SIGNAL); /* afterwards, or the link could still strike later */
}

bool rk_trap_exits(rk_proc *self, bool trap) {
    return rk__set_flag(self, RK_TRAPS, trap);
}

void rk_send_exit(rk_proc *self, rk_term pid, rk_term reason) {
    RK_CHECK_ARGUMENT(rk_is_pid(pid), "a pid", pid);
    RK_CHECK_TERM(reason);
    rk__yield_point(self, RK_COST_SIGNAL);
    check_memory(self, rk__signal_send(self, &(rk__signal){RK_SIGNAL_EXIT, rk__pid_of(self), pid,
                                                           .payload = reason}));
    rk__heed_kill(self);
}

void rk_kill(rk_proc *self, rk_term pid) {
    RK_CHECK_ARGUMENT(rk_is_pid(pid), "a pid", pid);
    rk_send_exit(self, pid, RK_ATOM(kill));
}
