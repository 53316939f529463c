/* main.c: a whole program in one call. The first process of each PE has the initialiser run, and
 * opens the PE to the others. On PE 0 it then becomes `app`. */
#include "pe/transport/session.h"
#include "process/host.h"
#include "process/lifecycle/cleanup.h"
#include "process/lifecycle/spawn.h"
#include "process/log/log.h"
#include "rookery/binary.h"
#include "rookery/link.h"
#include "rookery/pattern.h"
#include "rookery/term.h"
#include "runtime/runtime.h"
#include "runtime/seeding.h"
#include "sched/sched.h"
#include "sched/seeded.h"
#include "term/core/atom.h"
#include "term/text/print.h"

#include <stdlib.h>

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

static void report_end(rk_proc *self, const char *what, rk_term reason) {
    char text[4 * RK_BRIEF_SIZE];
    if (atomic_load(&rk_runtime_of(self)->decided))
        return;
    rk__journal_failure(reason);
    rk_format(text, sizeof text, reason);
    rk__logf(RK_LOG_ERROR, rk_self(self), "%s ended with %s", what, text);
}

static void app_ended(rk_proc *self, rk__attachment *attachment, rk_term reason) {
    (void)attachment;
    rk_runtime *runtime = rk_runtime_of(self);
    bool normal = rk__same(reason, RK_ATOM(normal));
    if (!normal)
        report_end(self, "the program", reason);
    if (!normal || rk__session.self == 0)
        rk_stop(runtime, normal ? 0 : ABNORMAL);
}

static rk_term arguments(rk_proc *self) {
    rk_term list = RK_NIL;
    for (int i = program.argc - 1; i > 0; i--)
        list = rk_cons(self, rk_text(self, program.argv[i]), list);
    return list;
}

static bool initialise(rk_proc *self) {
    rk_proc_fn *initialiser = rk_runtime_of(self)->options.pe_init;
    if (!initialiser)
        return true;
    rk_term monitor, reason = RK_ATOM(killed);
    rk__spawn_private(self, initialiser, arguments(self), &(rk_spawn_options){.monitor = &monitor});
    if (rk_expect(self, RK_FOREVER, "{'DOWN', %, process, _, %}", monitor, &reason) &&
        rk__same(reason, RK_ATOM(normal)))
        return true;
    report_end(self, "the initialiser", reason);
    return false;
}

static void run_app(rk_proc *self, rk_term starter) {
    for (unsigned rounds = 0; rk_is_alive(self, starter);) /* so that the program begins alone */
        rk__back_off(&rounds);
    program.watch.end = app_ended;
    if (rk__attach_to(rk_self(self), &program.watch) != RK_OK) {
        rk_stop(rk_runtime_of(self), NOT_STARTED);
        rk__fail_allocation(self);
    }
    if (!rk__session_open(self) || !initialise(self) || !rk__session_serve(self))
        rk_stop(rk_runtime_of(self), NOT_STARTED);
    else if (rk__session.self == 0)
        program.app(self, arguments(self));
}

static rk_status start_app(rk_runtime *runtime) {
    rk_proc *self;
    rk_status status = rk_attach(runtime, &self);
    if (status != RK_OK)
        return status;
    rk_proc *app;
    status = rk__create(self, run_app, program.app, rk_self(self), NULL, &app);
    rk_term pid = status == RK_OK ? rk__start_private(self, app) : RK_NONE;
    rk_detach(self);
    rk__seeding_spare(pid);
    if (rk__is_seeded)
        rk__seeded_allow(true);
    return status;
}

static int run(int argc, char **argv, rk_proc_fn *app, const rk_options *options) {
    rk_runtime *runtime;
    if (rk__start(options, true, &runtime) != RK_OK)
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

int rk_main_with(int argc, char **argv, rk_proc_fn *app, const rk_options *options) {
    int status = run(argc, argv, app, options);
    if (rk__session.self == 0)
        return status;
    /* A launched PE has given its status to PE 0, and a launcher is to report that one alone. */
    exit(rk__session.self < rk__session.count && atomic_load(&rk__session.finishing) ? 0 : status);
}

int rk_main(int argc, char **argv, rk_proc_fn *app) {
    return rk_main_with(argc, argv, app, NULL);
}
