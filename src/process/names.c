/* names.c: an array from each atom to a pid. It is as long as the atom table may become, but only
 * the pages that are used take memory. A name changes under the lock of the process that has it. */
#include "process/names.h"

#include "process/host.h"
#include "process/label.h"
#include "telemetry/emit.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/status.h"

static struct {
    /* Release and acquire: whoever finds a name finds its process, and whoever wins a name sees all
     * that its last holder did. */
    _Atomic uint64_t *pids;
    size_t size;
} names;

bool rk__names_start(size_t atoms) {
    names.size = atoms * sizeof *names.pids;
    return (names.pids = rk__os_map(names.size, 0)) != NULL;
}

void rk__names_stop(void) {
    if (names.pids)
        rk__os_unmap(names.pids, names.size);
    names.pids = NULL;
}

rk_term rk__whereis(rk_term name) {
    if (RK_UNLIKELY(rk__is_seeded) && rk__is_none(name = rk__key_if_any(rk__running_life(), name)))
        return RK_NONE;
    return rk__term(atomic_load_explicit(&names.pids[rk__payload(name)], memory_order_acquire));
}

rk_status rk__name_locked(rk_proc *proc, rk_term name) {
    rk__extras *extras = rk__extras_of(proc);
    uint64_t nobody = 0;
    rk_term key = extras ? rk__key_of(extras->life, name) : RK_NONE;
    if (rk__is_none(key))
        return RK_NO_MEMORY;
    if (!rk__is_none(extras->name) ||
        !atomic_compare_exchange_strong_explicit(&names.pids[rk__payload(key)], &nobody,
                                                 rk__pid_of(proc).bits, memory_order_acq_rel,
                                                 memory_order_relaxed))
        return RK_EXISTS;
    extras->name = name;
    return RK_OK;
}

void rk__unname_locked(rk_proc *proc) {
    rk__extras *extras = rk__extras_if_any(proc);
    if (extras && !rk__is_none(extras->name)) {
        rk_term key = rk__key_of(extras->life, extras->name);
        atomic_store_explicit(&names.pids[rk__payload(key)], 0, memory_order_release);
        extras->name = RK_NONE;
    }
}

rk_status rk_register(rk_proc *self, rk_term name, rk_term pid) {
    RK_CHECK_ARGUMENT(rk__is_atom(name) && !rk__same(name, RK_ATOM(undefined)),
                      "an atom other than undefined", name);
    RK_CHECK_ARGUMENT(rk__is_local_pid(pid), "a local pid", pid);
    uint64_t state;
    rk_proc *proc = rk__lock_pid(pid, &state);
    rk_status status = RK_NOPROC;
    if (proc) {
        if (!(state & (RK_CLOSING | RK_KILLED)))
            status = rk__name_locked(proc, name);
        rk__unlock(proc, state);
    }
    if (status == RK_OK)
        rk__note_label(pid, RK_KINDS_WITH_NAMES);
    return status == RK_OK ? RK_OK : rk__refuse(self, status);
}

bool rk_unregister(rk_proc *self, rk_term name) {
    rk_term pid = rk_whereis(self, name);
    uint64_t state;
    rk_proc *proc = rk__is_none(pid) ? NULL : rk__lock_pid(pid, &state);
    if (!proc)
        return false;
    bool had_it = rk__same(rk__extras_if_any(proc)->name, name);
    if (had_it)
        rk__unname_locked(proc);
    rk__unlock(proc, state);
    return had_it;
}

rk_term rk_whereis(rk_proc *self, rk_term name) {
    (void)self;
    RK_CHECK_ARGUMENT(rk__is_atom(name), "an atom", name);
    return rk__whereis(name);
}
