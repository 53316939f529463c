/* cleanup.c: clean-ups are a stack that only the owner touches; attachments, a list under its lock.
 */
#include "process/lifecycle/cleanup.h"

#include "process/host.h"
#include "sched/failure.h"

typedef struct {
    rk_cleanup_fn *fn;
    void *data;
} cleanup;

void rk_cleanup_push(rk_proc *self, rk_cleanup_fn *fn, void *data) {
    if (!fn)
        rk__fail("badarg", "rk_cleanup_push: expected a function, got a null pointer");
    rk__extras *extras = rk__try_own_extras(self);
    cleanup *pushed = extras ? rk__vector_push(&extras->cleanups, sizeof *pushed) : NULL;
    if (!pushed) { /* what it was to guard must not leak */
        fn(self, data);
        rk__fail_allocation(self);
    }
    *pushed = (cleanup){fn, data};
}

static bool pop_cleanup(rk_proc *self, bool run) {
    rk__extras *extras = rk__extras_if_any(self);
    const cleanup *popped = extras ? rk__vector_pop(&extras->cleanups, sizeof *popped) : NULL;
    if (popped && run)
        popped->fn(self, popped->data);
    return popped != NULL;
}

void rk_cleanup_pop(rk_proc *self, bool run) {
    if (!pop_cleanup(self, run))
        rk__fail("badarg", "rk_cleanup_pop: there is no clean-up to remove");
}

/* Relaxed: only a seeded run reads these, on the thread that wrote them. */
static _Atomic uintptr_t others_start, others_stop;

void rk__note_own_cleanups(const char *start, const char *stop) {
    atomic_store_explicit(&others_start, (uintptr_t)start, memory_order_relaxed);
    atomic_store_explicit(&others_stop, (uintptr_t)stop, memory_order_relaxed);
}

static bool is_own(uintptr_t fn) {
    return (fn >= (uintptr_t)__start_rookery_cleanups && fn < (uintptr_t)__stop_rookery_cleanups) ||
           (fn >= atomic_load_explicit(&others_start, memory_order_relaxed) &&
            fn < atomic_load_explicit(&others_stop, memory_order_relaxed));
}

/* Whether the innermost clean-up is to run. After a simulated crash only the runtime's own do. */
static bool is_due(rk_proc *self) {
    if (RK_LIKELY(!rk__has_crashed(self)))
        return true;
    const cleanup *top = rk__vector_top(&rk__extras_if_any(self)->cleanups, sizeof *top);
    return top && is_own((uintptr_t)top->fn);
}

void rk__run_cleanups(rk_proc *self) {
    while (pop_cleanup(self, is_due(self))) {
    }
}

/* Its mark also sees that the section exists in a program that links no other such function. */
static RK_OWN_CLEANUP void do_nothing(rk_proc *self, void *data) {
    (void)self, (void)data;
}

void rk__forget_local_cleanups(rk_proc *self) {
    const rk__extras *extras = rk__extras_if_any(self);
    cleanup *pending = extras ? extras->cleanups.items : NULL;
    for (size_t i = 0; pending && i < extras->cleanups.used / sizeof *pending; i++)
        if (rk__is_on_thread_stack(rk__task_of(self), pending[i].data))
            pending[i].fn = do_nothing;
}

rk_status rk__attach_to(rk_term pid, rk__attachment *attachment) {
    return rk__extras_append(pid, offsetof(rk__extras, attachments), &attachment->node);
}

bool rk__detach_from(rk_term pid, rk__attachment *attachment) {
    uint64_t state;
    rk_proc *proc = rk__lock_pid(pid, &state);
    if (!proc)
        return false;
    if (!(state & RK_CLOSING))
        rk__list_remove(&rk__extras_if_any(proc)->attachments, &attachment->node);
    rk__unlock(proc, state);
    return !(state & RK_CLOSING);
}

rk__attachment *rk__find_attachment(rk_proc *self,
                                    void (*end)(rk_proc *, rk__attachment *, rk_term)) {
    rk__extras *extras = rk__extras_if_any(self);
    if (!extras)
        return NULL;
    uint64_t state = rk__lock_self(self);
    rk__node *node = extras->attachments.last;
    while (node && RK_CONTAINER_OF(node, rk__attachment, node)->end != end)
        node = node->previous;
    rk__unlock(self, state);
    return node ? RK_CONTAINER_OF(node, rk__attachment, node) : NULL;
}

void rk__end_attachments(rk_proc *self, rk_term reason) {
    rk__extras *extras = rk__extras_if_any(self);
    /* Once the process is closing nobody else touches the list. */
    for (rk__node *node; (node = extras->attachments.last);) {
        rk__list_remove(&extras->attachments, node);
        rk__attachment *attachment = RK_CONTAINER_OF(node, rk__attachment, node);
        attachment->end(self, attachment, reason);
    }
}
