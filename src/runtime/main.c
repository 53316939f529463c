/* main.c: a whole program in one call. */
#include "process/log.h"
#include "process/spawn.h"
#include "rookery/binary.h"
#include "rookery/term.h"
#include "runtime/runtime.h"
#include "sched/sched.h"
#include "term/atom.h"
#include "term/print.h"

enum {
    ABNORMAL = 1,
    NOT_STARTED = 2
};

static struct {
    rk_proc_fn *app;
    int argc;
    char **argv;
    rk__attachment watch;
} program;

static void app_ended(rk_proc *self, rk__attachment *attachment, rk_term reason) {
    (void)attachment;
    rk_runtime *runtime = rk_runtime_of(self);
    bool normal = rk__same(reason, RK_ATOM(normal));
    char text[4 * RK_BRIEF_SIZE];
    if (!normal && !atomic_load(&runtime->decided)) {
        rk_format(text, sizeof text, reason);
        rk__logf(RK_LOG_ERROR, rk_self(self), "the program ended with %s", text);
    }
    rk_stop(runtime, normal ? 0 : ABNORMAL);
}

static void run_app(rk_proc *self, rk_term unused) {
    (void)unused;
    program.watch.end = app_ended;
    if (rk__attach_to(rk_self(self), &program.watch) != RK_OK) {
        rk_stop(rk_runtime_of(self), NOT_STARTED);
        rk__fail_allocation(self);
    }
    rk_term arguments = RK_NIL;
    for (int i = program.argc - 1; i > 0; i--)
        arguments = rk_cons(self, rk_text(self, program.argv[i]), arguments);
    program.app(self, arguments);
}

static rk_status start_app(rk_runtime *runtime) {
    rk_proc *self;
    rk_status status = rk_attach(runtime, &self);
    if (status != RK_OK)
        return status;
    rk_term pid;
    status = rk__spawn(self, run_app, program.app, RK_NONE, NULL, &pid);
    rk_detach(self);
    return status;
}

int rk_main_with(int argc, char **argv, rk_proc_fn *app, const rk_options *options) {
    rk_runtime *runtime;
    if (rk_start(options, &runtime) != RK_OK)
        return NOT_STARTED;
    program.app = app;
    program.argc = argc;
    program.argv = argv;
    rk_status status = app ? start_app(runtime) : RK_INVALID;
    if (status != RK_OK) {
        rk__logf(RK_LOG_ERROR, RK_NONE, "cannot start the program: %s", rk_status_text(status));
        rk_stop(runtime, NOT_STARTED);
    }
    rk__sched_release(); /* there is no host that might wake a process */
    rk__await_stop(runtime);
    return rk__shut_down(runtime);
}

int rk_main(int argc, char **argv, rk_proc_fn *app) {
    return rk_main_with(argc, argv, app, NULL);
}
