/* reaper.c: a reaper waits for its program to exit, for its owner to end, for the timeout, and for
 * requests. Only the reaper signals or reaps the program, so no signal can go to a reused pid.
 *
 * The program is reaped by an attachment that is on the reaper from before either runs. So however
 * a reaper ends, its program is gone and its owner is told once. Design: docs/design/io.md
 */
#include "io/subprocess/reaper.h"

#include "io/blocking.h"
#include "io/outcome.h"
#include "process/host.h"
#include "process/lifecycle/cleanup.h"
#include "process/lifecycle/spawn.h"
#include "process/signal/signal.h"
#include "sched/clock.h"
#include "sched/seeded.h"
#include "term/core/check.h"

#include <errno.h>
#include <signal.h>

/* The owner fills this in before the reaper runs. From then on only the reaper uses it. */
typedef struct {
    rk__attachment attachment;
    rk__os_child os; /* its descriptor is -1 if it never started */
    rk_term owner;
    int64_t deadline; /* the timeout; or, while `ending`, the end of the grace */
    int64_t grace;
    bool ending, timed_out;
} program;

static void report(rk_proc *self, const program *child, rk__os_child_end end) {
    rk_term signalled = RK_LOCAL_TUPLE(2, RK_ATOM(signal), rk__small(end.number));
    rk_term status = end.how == RK_CHILD_END_EXIT ? rk__small(end.number) : signalled;
    if (child->timed_out)
        status = RK_ATOM(timeout);
    else if (end.how == RK_CHILD_END_UNKNOWN)
        status = RK_ATOM(unknown);
    rk__post_or_kill(child->owner, RK_LOCAL_TUPLE(3, RK_ATOM(exited), rk__pid_of(self), status));
}

static void reaper_ended(rk_proc *self, rk__attachment *attachment, rk_term reason) {
    (void)reason;
    program *child = RK_CONTAINER_OF(attachment, program, attachment);
    if (child->os.fd >= 0) {
        rk_blocking_begin(self);
        rk__os_child_end end = rk__os_child_finish(&child->os);
        rk_blocking_end(self);
        report(self, child, end);
        rk__seeded_keep_pace(false);
    }
    rk__pool_free(child, sizeof *child);
}

static void begin_ending(program *child) {
    if (child->ending)
        return;
    child->ending = true;
    child->deadline = child->grace > 0 ? rk__later(rk_now(), child->grace) : 0;
    if (child->grace > 0) {
        rk__os_child_signal(&child->os, SIGTERM);
        rk__os_child_signal(&child->os, SIGCONT); /* a stopped program cannot handle SIGTERM */
    }
}

static void deadline_passed(program *child) {
    if (child->ending) {
        rk__os_child_signal(&child->os, SIGKILL);
        child->deadline = RK_NEVER;
    } else {
        child->timed_out = true;
        begin_ending(child);
    }
}

static void subprocess_reaper(rk_proc *self, rk_term arg) {
    (void)arg;
    rk__attachment *attachment = rk__find_attachment(self, reaper_ended);
    program *child = attachment ? RK_CONTAINER_OF(attachment, program, attachment) : NULL;
    if (!child || child->os.fd < 0)
        return;
    rk_monitor(self, child->owner);
    if (rk_fd_notify(self, child->os.fd, RK_READABLE) != RK_OK)
        rk_exit(self, rk_reason(self));
    for (int number;;) {
        rk_term message = rk_receive(self, (rk_time){child->deadline, RK_TIME_DEADLINE});
        if (rk__is_none(message))
            deadline_passed(child);
        else if (rk_match(self, message, "{ready, _, _}"))
            return;
        else if (rk_match(self, message, "{'$signal_program', %}", &number))
            rk__os_child_signal(&child->os, number);
        else if (rk_match(self, message, "shutdown") ||
                 rk_match(self, message, "{'DOWN', _, _, _, _}"))
            begin_ending(child);
    }
}

static rk_status explain(rk_proc *self, rk__launch_fault fault, const char *const *argv,
                         const rk_subprocess_options *options) {
    rk__outcome outcome =
        fault.error == EAGAIN ? rk__outcome_named(RK_LIMIT, "eagain") : rk__outcome_of(fault.error);
    bool is_shortage = fault.error == EAGAIN || fault.error == EMFILE || fault.error == ENFILE ||
                       fault.error == ENOMEM || fault.error == ENOSYS;
    if (is_shortage)
        return rk__conclude(self, outcome);
    const char *program_name = options->shell ? "/bin/sh" : argv[0];
    return rk__explain(self, outcome.status,
                       rk_tuple3(self, rk_atom(fault.of_folder ? "folder" : "program"),
                                 rk_text(self, fault.of_folder ? options->folder : program_name),
                                 rk__outcome_reason(outcome)));
}

/* Gives a reaper that does not run yet its record. Null if memory has run out. */
static program *equip(rk_proc *self, rk_term reaper, const rk_subprocess_options *options) {
    program *child = rk__pool_alloc(sizeof *child);
    if (!child)
        return NULL;
    *child = (program){.attachment.end = reaper_ended,
                       .os.fd = -1,
                       .owner = rk__pid_of(self),
                       .deadline = rk__deadline_of(options->timeout),
                       .grace = options->grace.ns};
    if (rk__attach_to(reaper, &child->attachment) == RK_OK)
        return child;
    rk__pool_free(child, sizeof *child);
    return NULL;
}

/* The reaper is made first, so that a program never runs unless it has one. */
rk_status rk__reaper_start(rk_proc *self, const char *const *argv,
                           const rk_subprocess_options *options, const int streams[3],
                           rk_subprocess *subprocess) {
    rk_proc *reaper;
    rk__note_escape(RK_ESCAPE_SUBPROCESS);
    rk_status status =
        rk__create(self, subprocess_reaper, subprocess_reaper, RK_NONE, NULL, &reaper);
    if (status != RK_OK)
        return rk__conclude(self, RK_OUTCOME(status));
    program *child = equip(self, rk__pid_of(reaper), options);
    rk__launch_fault fault = {.error = ENOMEM};
    if (child) {
        bool unwound = rk__blocking_call_begin(self);
        fault = rk__command_launch(argv, options, streams, &child->os);
        rk__blocking_call_end(self, unwound);
    }
    if (child && !fault.error) {
        subprocess->pid = rk__pid_of(reaper);
        subprocess->os_pid = child->os.pid;
        rk__seeded_keep_pace(true);
    }
    rk__start_private(self, reaper);
    return fault.error ? explain(self, fault, argv, options) : RK_OK;
}

void rk__reaper_stop(rk_proc *self, rk_term pid) {
    rk_send(self, pid, RK_ATOM(shutdown));
}

void rk_subprocess_signal(rk_proc *self, const rk_subprocess *subprocess, int number) {
    rk__check_pointer(__func__, subprocess, "a subprocess");
    RK_CHECK_ARGUMENT(rk__is_local_pid(subprocess->pid), "the pid of a subprocess",
                      subprocess->pid);
    if (number <= 0 || number >= NSIG)
        rk__fail("badarg", "rk_subprocess_signal: expected a signal, got %d", number);
    rk_send(self, subprocess->pid, rk_make(self, "{'$signal_program', %}", number));
}
