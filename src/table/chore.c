/* chore.c: starting, waking and replacing the process of a chore. */
#include "table/chore.h"

#include "process/lifecycle/spawn.h"
#include "process/wait.h"
#include "rookery/resource.h"
#include "term/core/atom.h"

enum {
    RESTART_NS = 10000000
};

static void do_chore(rk_proc *self, rk_term address) {
    rk__chore *chore = (rk__chore *)(uintptr_t)rk__small_value(address);
    for (;;) {
        rk__lock_acquire(&chore->lock);
        chore->pid = rk__pid_of(self);
        int64_t due = atomic_load(&chore->due);
        if (due != 0 && due < chore->rest_until)
            due = chore->rest_until;
        bool is_due = rk__has_passed(due);
        if (is_due)
            atomic_store(&chore->due, RK_NEVER);
        rk__lock_release(&chore->lock);

        if (due == RK_NEVER)
            return;
        if (is_due)
            chore->rest_until = chore->work(self, chore);
        else if (rk__wait(self, due, false, RK_BLOCK_SLEEP) == RK_CANCELLED)
            rk__heed_kill(self);
    }
}

/* Leaves the chore with no process, and so with no work due. */
static void resign(rk__chore *chore) {
    rk__lock_acquire(&chore->lock);
    chore->has_process = false;
    atomic_store(&chore->due, RK_NEVER);
    rk__lock_release(&chore->lock);
}

static void start_process(rk_proc *self, rk__chore *chore);

/* If work is due, `has_process` stays set for the successor, so that no rk__chore_hurry is lost. */
static void process_ended(rk_proc *self, rk__attachment *attachment, rk_term reason) {
    rk__chore *chore = RK_CONTAINER_OF(attachment, rk__chore, attachment);
    /* A process that did not end by itself may have been in the middle of the work. */
    int64_t restart = rk__same(reason, RK_ATOM(normal)) ? RK_NEVER : rk_now() + RESTART_NS;
    rk__lock_acquire(&chore->lock);
    if (restart < atomic_load(&chore->due))
        atomic_store(&chore->due, restart);
    bool needs_successor = chore->has_process = atomic_load(&chore->due) != RK_NEVER;
    chore->pid = RK_NONE;
    rk__lock_release(&chore->lock);
    if (needs_successor)
        start_process(self, chore);
    if (chore->resource)
        rk_resource_release(chore->resource);
}

static void start_process(rk_proc *self, rk__chore *chore) {
    rk_proc *made = NULL;
    rk_status status = RK_CANCELLED;
    if (!atomic_load(&rk__processes.closing)) {
        self->no_yield++; /* nothing may end the caller while the chore counts on it */
        status = rk__create(self, do_chore, do_chore, rk__small((int64_t)(uintptr_t)chore),
                            &(rk_spawn_options){.label = chore->label}, &made);
        self->no_yield--;
    }
    if (status != RK_OK) {
        resign(chore);
        return;
    }
    if (chore->resource)
        rk_resource_retain(chore->resource);
    chore->attachment.end = process_ended;
    status = rk__attach_to(rk__pid_of(made), &chore->attachment);
    RK_REQUIRE(status == RK_OK); /* its label has given it extras, so this needs no memory */
    rk__start_private(self, made);
}

void rk__chore_bring_forward(rk_proc *self, rk__chore *chore, int64_t time) {
    rk__lock_acquire(&chore->lock);
    if (time < atomic_load(&chore->due))
        atomic_store(&chore->due, time);
    bool had_process = chore->has_process;
    chore->has_process = true;
    rk_term pid = chore->pid;
    rk__lock_release(&chore->lock);
    if (!had_process)
        start_process(self, chore);
    else if (!rk__is_none(pid))
        rk__notify(pid);
}

void rk__chore_hurry(rk__chore *chore) {
    rk__lock_acquire(&chore->lock);
    if (chore->has_process)
        atomic_store(&chore->due, 0);
    rk_term pid = chore->pid;
    rk__lock_release(&chore->lock);
    if (!rk__is_none(pid))
        rk__notify(pid);
}
