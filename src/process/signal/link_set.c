/* link_set.c: see link_set.h. */
#include "process/signal/link_set.h"

uint64_t rk__link_set_take(rk_proc *proc, rk__link_kind kind, rk_term of) {
    rk__entry *entry = rk__table_find(&proc->links, rk__link_set_key(kind, of));
    if (!entry)
        return 0;
    uint64_t value = entry->value;
    rk__table_remove(&proc->links, entry);
    if (proc->links.count == 0) /* most idle processes were watched or called once */
        rk__table_clear(&proc->links);
    return value;
}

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
