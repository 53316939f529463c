/* link_set.c: see link_set.h. */
#include "process/signal/link_set.h"

#include "rookery/term.h"

enum {
    ENTRIES_AT_ONCE = 128 /* that a listing reads each time that it locks a process */
};

bool rk__is_linked(rk_proc *proc, rk_term other) {
    return rk__same(proc->link, other) || rk__table_find(&proc->links, other.bits);
}

bool rk__link_add(rk_proc *proc, rk_term other) {
    if (rk__is_linked(proc, other))
        return true;
    if (!rk__is_none(proc->link))
        return rk__table_insert(&proc->links, other.bits) != NULL;
    proc->link = other;
    return true;
}

bool rk__link_remove(rk_proc *proc, rk_term other) {
    if (rk__same(proc->link, other)) {
        proc->link = RK_NONE;
        return true;
    }
    rk__entry *entry = rk__table_find(&proc->links, other.bits);
    if (entry)
        rk__table_remove(&proc->links, entry);
    return entry != NULL;
}

rk__named_target rk__monitor_target(uint64_t value) {
    if (rk__is_immediate(rk__term(value)))
        return (rk__named_target){.pid = rk__term(value)};
    return *(const rk__named_target *)value;
}

void rk__monitor_free(uint64_t value) {
    if (!rk__is_immediate(rk__term(value)))
        rk__pool_free((void *)value, sizeof(rk__named_target));
}

/* The other end of an entry of the kind, or RK_NONE. */
static rk_term other_end(const rk__entry *entry, rk__link_kind kind) {
    if (kind == RK_LINK_KIND_LINK)
        return entry->key % 2 ? rk__term(entry->key) : RK_NONE;
    if ((uint8_t)entry->key != kind)
        return RK_NONE;
    return kind == RK_LINK_KIND_MONITOR ? rk__monitor_target(entry->value).pid
                                        : rk__term(entry->value);
}

rk_term rk__link_set_pids(rk_proc *self, rk_term pid, rk__link_kind kind) {
    rk_term pids = RK_NIL, found[ENTRIES_AT_ONCE];
    for (size_t at = 0, end = 1; at < end;) {
        uint64_t state;
        rk_proc *proc = rk__lock_pid(pid, &state);
        if (!proc)
            break;
        size_t count = 0;
        if (at == 0 && kind == RK_LINK_KIND_LINK)
            found[count++] = proc->link;
        end = proc->links.capacity;
        for (; at < end && count < ENTRIES_AT_ONCE; at++)
            found[count++] = other_end(&proc->links.entries[at], kind);
        rk__unlock(proc, state);
        while (count-- > 0)
            if (!rk__is_none(found[count]))
                pids = rk_cons(self, found[count], pids);
    }
    return pids;
}
