/* link_set.h: who a process is linked to, watches and is watched by. All of it is under its lock.
 *
 * A link's key is the other pid. Any other key is a reference's serial number, or a caller's
 * number, over one of the kinds below, which unlike a pid are even.
 */
#ifndef RK_PROCESS_SIGNAL_LINK_SET_H
#define RK_PROCESS_SIGNAL_LINK_SET_H

#include "process/process.h"

typedef enum {
    RK_BOND_MONITOR = 2, /* it watches the value: a pid, or a pointer to an rk__named_target */
    RK_BOND_WATCHER = 4, /* the pid that is the value watches it */
    RK_BOND_ALIAS = 6,
    RK_BOND_CALLER = 8 /* see call.c */
} rk__bond_kind;

/* What is watched by name. `pid` is RK_NONE if it is on another node. */
typedef struct {
    rk_term pid, name, node;
} rk__named_target;

static inline uint64_t rk__bond_key(rk__bond_kind kind, rk_term immediate) {
    return rk__payload(immediate) << 8 | kind;
}

static inline bool rk__bond_add(rk_proc *proc, rk__bond_kind kind, rk_term of, uint64_t value) {
    rk__entry *entry = rk__table_insert(&proc->bonds, rk__bond_key(kind, of));
    if (entry)
        entry->value = value;
    return entry != NULL;
}

/* The bond's value, which is never zero; or zero if there is none. */
static inline uint64_t rk__bond_find(rk_proc *proc, rk__bond_kind kind, rk_term of) {
    const rk__entry *entry = rk__table_find(&proc->bonds, rk__bond_key(kind, of));
    return entry ? entry->value : 0;
}

/* As rk__bond_find, and removes it. */
uint64_t rk__bond_take(rk_proc *proc, rk__bond_kind kind, rk_term of);

bool rk__is_linked(rk_proc *proc, rk_term other);

/* False if memory has run out. */
bool rk__link_add(rk_proc *proc, rk_term other);

/* Returns whether there was one. */
bool rk__link_remove(rk_proc *proc, rk_term other);

/* The target of an RK_BOND_MONITOR. */
rk__named_target rk__monitor_target(uint64_t value);
void rk__monitor_free(uint64_t value);

#endif
