/* host.c: what threads and processes do to a runtime that is running: stop it, wait for it, and
 * attach to it. */
#include "process/host.h"
#include "process/lifecycle/exit.h"
#include "process/lifecycle/spawn.h"
#include "runtime/runtime.h"
#include "sched/failure.h"
#include "sched/sched.h"
#include "sched/seeded.h"
#include "term/core/atom.h"

void rk_stop(rk_runtime *runtime, int status) {
    if (atomic_exchange(&runtime->decided, true))
        return;
    runtime->status = status;
    if (rk__is_seeded) /* from here, the thread that shuts down gives the steps */
        rk__seeded_allow(false);
    atomic_store(&runtime->stopping, 1);
    rk__os_wake_all(&runtime->stopping);
}

void rk_halt(rk_proc *self, int status) {
    rk_stop(rk_runtime_of(self), status);
    rk_exit(self, RK_ATOM(shutdown));
}

void rk__await_stop(rk_runtime *runtime) {
    while (!atomic_load(&runtime->stopping))
        rk__os_wait(&runtime->stopping, 0, RK_NEVER);
}

int rk_join(rk_runtime *runtime) {
    if (rk__thread_self())
        rk__fail("badarg", "rk_join: called by a process, which would wait for itself");
    rk__await_stop(runtime);
    rk__sched_release(); /* until now, the host might have had work to give */
    return rk__shut_down(runtime);
}

rk_status rk_attach(rk_runtime *runtime, rk_proc **self) {
    if (rk__thread_self())
        return RK_EXISTS;
    if (rk__has_hosts())
        rk__note_escape(RK_ESCAPE_THREAD);
    /* Counted first, so that either shutdown waits for this thread or this thread sees it. */
    atomic_fetch_add(&runtime->attaching, 1);
    bool running = atomic_load(&runtime->claimed) && !atomic_load(&runtime->decided);
    rk_status status = running ? rk__attach_thread(self) : RK_CANCELLED;
    atomic_fetch_sub(&runtime->attaching, 1);
    return status;
}

void rk_detach(rk_proc *self) {
    if (!rk__task_is_attached(rk__task_of(self)))
        rk__fail("badarg", "rk_detach: called by a process that is not an attached thread");
    rk__thread_detach(rk__end(self, RK_ATOM(normal)));
}
