/* link_set.c: see link_set.h. */
#include "process/signal/link_set.h"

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
