/* constants.c: frozen terms. Every pointer to one is tagged, so that neither the collector nor a
 * send follows it. Constants are freed when the runtime stops. */
#include "heap/copy.h"
#include "heap/heap.h"
#include "platform/lock.h"
#include "sched/failure.h"

static struct {
    RK_SPIN_LOCK(RK_RANK_CONSTANTS) lock;
    rk__block *blocks;
} constants;

rk_term rk_freeze(rk_proc *self, rk_term term) {
    if (rk__is_none(term))
        rk__fail("badarg", "rk_freeze: expected a term, got RK_NONE");
    if (!rk__is_movable(term.bits))
        return term;
    rk__space space = {.age = RK_AGE_OLD};
    bool handles = false;
    if (!rk__copy_graph(&term, &space, RK_TAG_CONSTANT, &handles))
        rk__fail_allocation(self);
    if (handles)
        rk__each_handle_in(space.first, rk__visit_retain, NULL);
    rk__lock_acquire(&constants.lock);
    space.last->next = constants.blocks;
    constants.blocks = space.first;
    rk__lock_release(&constants.lock);
    return term;
}

void rk__heaps_stop(void) {
    rk__each_handle_in(constants.blocks, rk__visit_release, NULL);
    rk__blocks_free(constants.blocks);
    constants.blocks = NULL;
}
