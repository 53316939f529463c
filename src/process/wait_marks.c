/* wait_marks.c: see wait_marks.h. Every access is relaxed: a mark is only a hint, and what it
 * leads to is read under the locks of the processes. */
#include "process/wait_marks.h"

#include "sched/sched.h"
#include "sched/seeded.h"

enum {
    SLOTS_PER_MARK = 64,
    FRESH = 2
};

static _Atomic uint8_t marks[RK_SLOTS_MAX / SLOTS_PER_MARK]; /* how many visits each has left */
static _Atomic size_t marks_in_use;

void rk__mark_wait(rk_term pid) {
    size_t at = rk__slot_index(rk__payload(pid)) / SLOTS_PER_MARK;
    /* In a seeded run, another thread that locked a process would change the course of the run. */
    if (atomic_load_explicit(&marks[at], memory_order_relaxed) == FRESH || rk__is_seeded)
        return;
    atomic_store_explicit(&marks[at], FRESH, memory_order_relaxed);
    size_t used = atomic_load_explicit(&marks_in_use, memory_order_relaxed);
    while (used <= at &&
           !atomic_compare_exchange_weak_explicit(&marks_in_use, &used, at + 1,
                                                  memory_order_relaxed, memory_order_relaxed)) {
    }
    rk__janitor_wake();
}

bool rk__wait_marks_visit(void (*visit)(rk_term pid, void *context), void *context) {
    bool any_left = false;
    for (size_t at = 0; at < atomic_load_explicit(&marks_in_use, memory_order_relaxed); at++) {
        if (atomic_load_explicit(&marks[at], memory_order_relaxed) == 0)
            continue;
        any_left |= atomic_fetch_sub_explicit(&marks[at], 1, memory_order_relaxed) > 1;
        for (size_t index = at * SLOTS_PER_MARK; index < (at + 1) * SLOTS_PER_MARK; index++) {
            rk_proc *proc = rk__slot_at(&rk__processes.table, index, sizeof(rk_proc));
            uint64_t state = proc ? rk__peek(proc) : 0;
            if (state & RK_WAITING && !rk__is_seeded)
                visit(rk__pid_in(state), context);
        }
    }
    return any_left;
}
