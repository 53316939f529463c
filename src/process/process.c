/* process.c: locking a record, walking the table, and the parts of a record that few need. */
#include "process/process.h"

rk__process_state rk__processes;

_Static_assert(sizeof(rk_proc) == RK_RECORD_LINES * (size_t)RK_CACHE_LINE,
               "every process pays for each byte");

uint64_t rk__lock_slow(rk_proc *proc, rk_term pid) {
    for (unsigned rounds = 0;; rk__back_off(&rounds)) {
        /* Acquire: whoever finds that a process has ended sees all that it did. */
        uint64_t state = atomic_load_explicit(&proc->state, memory_order_acquire);
        if (!rk__state_is_of(state, pid) || state == 0)
            return 0;
        if (!(state & RK_LOCKED) && rk__lock_if(proc, state))
            return state;
    }
}

bool rk__set_flag(rk_proc *self, uint64_t flag, bool on) {
    uint64_t state = rk__lock_self(self);
    rk__unlock(self, on ? state | flag : state & ~flag);
    return state & flag;
}

rk__extras *rk__extras_of(rk_proc *proc) {
    rk__extras *extras = rk__extras_if_any(proc);
    if (!extras && (extras = rk__pool_zalloc(sizeof *extras)))
        atomic_store_explicit(&proc->extras, extras, memory_order_release);
    return extras;
}

rk_status rk__extras_append(rk_term pid, size_t list, rk__node *node) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(pid, &state);
    if (!proc)
        return RK_NOPROC;
    rk__extras *extras = state & RK_CLOSING ? NULL : rk__extras_of(proc);
    if (extras)
        rk__list_append((rk__list *)(void *)((char *)extras + list), node);
    rk__unlock(proc, state);
    if (extras)
        return RK_OK;
    return state & RK_CLOSING ? RK_NOPROC : RK_NO_MEMORY;
}

rk__extras *rk__try_own_extras(rk_proc *self) {
    rk__extras *extras = rk__extras_if_any(self);
    if (RK_LIKELY(extras))
        return extras;
    uint64_t state = rk__lock_self(self);
    extras = rk__extras_of(self);
    rk__unlock(self, state);
    return extras;
}

rk__extras *rk__own_extras(rk_proc *self) {
    rk__extras *extras = rk__try_own_extras(self);
    if (!extras)
        rk__fail_allocation(self);
    return extras;
}

size_t rk__memory_of(rk_proc *proc) {
    return sizeof *proc + rk__heap_size(&proc->mutator) + proc->links.capacity * sizeof(rk__entry) +
           (rk__extras_if_any(proc) ? sizeof(rk__extras) : 0);
}

rk_term rk__next_pid(rk_term pid) {
    size_t index = rk__is_none(pid) ? 0 : rk__slot_index(rk__payload(pid)) + 1;
    for (; (index = rk__slots_next(&rk__processes.table, index)) < RK_SLOTS_MAX; index++) {
        rk_proc *proc = rk__slot_at(&rk__processes.table, index, sizeof(rk_proc));
        uint64_t state = proc ? rk__peek(proc) : 0;
        if (state)
            return rk__pid_in(state);
    }
    return RK_NONE;
}

rk_term rk_self(rk_proc *self) {
    return rk__pid_of(self);
}
