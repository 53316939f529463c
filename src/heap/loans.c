/* loans.c: a heap's loans, which are kept in the order of their frames, the deepest last. */
#include "heap/loans.h"

#include "heap/state.h"

/* Whether a call from the frame `current` shows that the frame `borrower` has returned. */
static bool has_returned(rk__call_frame borrower, rk__call_frame current) {
    return borrower.top < current.top ||
           (borrower.top == current.top && borrower.return_address != current.return_address);
}

void rk__lend(const void *pointer, const rk__caller *call) {
    rk__task *task = rk__running_task();
    /* The collector looks at no other stack, such as that of a signal handler. */
    if (!task || (const void *)call->stack_pointer >= rk__task_stack_top(task))
        return;
    rk_proc *self = (rk_proc *)RK_CONTAINER_OF(task, rk__mutator, task);
    rk__heap_state *state = rk__heap_of(self)->state;
    if (RK_UNLIKELY(!state) && !(state = rk__heap_state_of(self)))
        rk__fail_allocation(self);

    rk__call_frame frame = rk__call_frame_of(call);
    rk__loan *loans = state->loans.items;
    size_t count = state->loans.used / sizeof *loans;
    while (count > 0 && has_returned(loans[count - 1].borrower, frame))
        count--;
    state->loans.used = count * sizeof *loans;
    for (; count > 0 && loans[count - 1].borrower.top == frame.top; count--) {
        if (loans[count - 1].site == call->site) {
            loans[count - 1].pointer = (uintptr_t)pointer;
            return;
        }
    }
    rk__loan *loan = rk__vector_push(&state->loans, sizeof *loan);
    if (RK_LIKELY(loan))
        *loan = (rk__loan){(uintptr_t)pointer, call->site, frame};
    else
        state->loan_was_lost = true;
}

void rk__loans_expire(rk__vector *loans, const uintptr_t *low, const uintptr_t *high) {
    rk__loan *all = loans->items;
    size_t kept = 0;
    for (size_t i = 0; i < loans->used / sizeof *all; i++)
        if (rk__call_frame_is_live(all[i].borrower, low, high))
            all[kept++] = all[i];
    loans->used = kept * sizeof *all;
    if (kept == 0)
        rk__vector_free(loans);
}
