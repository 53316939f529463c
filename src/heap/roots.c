/* roots.c: terms that a process keeps outside its frames. */
#include "heap/state.h"
#include "sched/failure.h"

void rk_root_add(rk_proc *self, rk_term *terms, size_t count) {
    if (!terms)
        rk__fail("badarg", "rk_root_add: expected an array of terms, got a null pointer");
    rk__heap_state *state = rk__heap_state_of(self);
    if (state && rk__table_find(&state->roots, (uintptr_t)terms))
        rk__fail("badarg", "rk_root_add: the array at %p is already a root", (void *)terms);
    rk__entry *root = state ? rk__table_insert(&state->roots, (uintptr_t)terms) : NULL;
    if (!root)
        rk__fail_allocation(self);
    root->value = count;
}

void rk_root_remove(rk_proc *self, rk_term *terms) {
    rk__heap_state *state = rk__heap_of(self)->state;
    rk__entry *root = state ? rk__table_find(&state->roots, (uintptr_t)terms) : NULL;
    if (!root)
        rk__fail("badarg", "rk_root_remove: the array at %p is not a root", (void *)terms);
    rk__table_remove(&state->roots, root);
}

rk_status rk__explain(rk_proc *self, rk_status status, rk_term reason) {
    rk__heap_state *state = rk__heap_state_of(self);
    if (state)
        state->explanation = reason;
    return status;
}

rk_term rk__explanation(rk_proc *self) {
    const rk__heap_state *state = rk__heap_of(self)->state;
    return state ? state->explanation : RK_NONE;
}
