/* link_set.h: who a process is linked to, watches and is watched by. The process's lock guards the
 * set.
 *
 * A link's key is the other pid. Any other key is a reference's serial number, or a caller's
 * number, over one of the kinds below, which unlike a pid are even.
 */
#ifndef RK_PROCESS_SIGNAL_LINK_SET_H
#define RK_PROCESS_SIGNAL_LINK_SET_H

#include "process/process.h"

typedef enum {
    RK_LINK_KIND_LINK = 0,    /* in no key; only for rk__link_set_pids */
    RK_LINK_KIND_MONITOR = 2, /* it watches the value: a pid, or a pointer to an rk__named_target */
    RK_LINK_KIND_WATCHER = 4, /* the pid that is the value watches it */
    RK_LINK_KIND_ALIAS = 6,
    RK_LINK_KIND_CALLER = 8 /* see call.c */
} rk__link_kind;

/* What is watched by name. `pid` is RK_NONE if it is on another node. */
typedef struct {
    rk_term pid, name, node;
} rk__named_target;

static inline uint64_t rk__link_set_key(rk__link_kind kind, rk_term immediate) {
    return rk__payload(immediate) << 8 | kind;
}

static inline bool rk__link_set_add(rk_proc *proc, rk__link_kind kind, rk_term of, uint64_t value) {
    return rk__table_set(&proc->links, rk__link_set_key(kind, of), value);
}

/* The entry's value, which is never zero; or zero if there is none. */
static inline uint64_t rk__link_set_find(rk_proc *proc, rk__link_kind kind, rk_term of) {
    return rk__table_value(&proc->links, rk__link_set_key(kind, of));
}

/* As rk__link_set_find, and removes it. */
static inline uint64_t rk__link_set_take(rk_proc *proc, rk__link_kind kind, rk_term of) {
    return rk__table_pop(&proc->links, rk__link_set_key(kind, of));
}

bool rk__is_linked(rk_proc *proc, rk_term other);

/* False if memory has run out. */
bool rk__link_add(rk_proc *proc, rk_term other);

/* Returns whether there was one. */
bool rk__link_remove(rk_proc *proc, rk_term other);

/* A list of the pids that the local process `pid` is linked to, watches or is watched by. The set
 * is read a part at a time, so the list may be inexact if it changes meanwhile. */
RK_API rk_term rk__link_set_pids(rk_proc *self, rk_term pid, rk__link_kind kind);

/* The target of an RK_LINK_KIND_MONITOR. */
rk__named_target rk__monitor_target(uint64_t value);
void rk__monitor_free(uint64_t value);

#endif
