/* start.c: checking a subprocess's options, waiting for a turn to start it, and making its streams.
 */
#include "io/socket/socket.h"
#include "io/subprocess/reaper.h"
#include "process/lifecycle/cleanup.h"
#include "rookery/process.h"
#include "term/core/check.h"
#include "term/core/options.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Starts contend in the kernel, so more at once are no faster, and each blocks a thread. */
enum {
    STARTS_AT_ONCE = 8
};

static struct {
    RK_MUTEX(RK_RANK_SUBPROCESS_STARTS) mutex;
    rk__wait_queue waiters;
    unsigned under_way;
} starts;

/* What has been opened so far, by the number of the stream. */
typedef struct {
    int theirs[3];   /* for the child, or -1; always closed here in the end */
    rk_term ours[3]; /* pipes, or RK_NONE; closed here unless the program starts */
} streams;

static rk__wait_verdict check_turn(rk__wait_spec *wait) {
    if (!rk__has_turn(wait) || starts.under_way == STARTS_AT_ONCE)
        return RK_WAIT_BLOCKED;
    starts.under_way++;
    return RK_WAIT_OVER;
}

static rk__outcome take_turn(rk_proc *self) {
    rk__mutex_lock(&starts.mutex);
    rk_status status = rk__wait_until(self, &(rk__wait_spec){.check = check_turn,
                                                             .queue = &starts.waiters,
                                                             RK_GUARDED_BY(&starts.mutex),
                                                             .cause = RK_BLOCK_IO,
                                                             .deadline = RK_NEVER});
    rk__mutex_unlock(&starts.mutex);
    return status == RK_CANNOT_WAIT ? RK_COULD_NOT_WAIT : RK_OUTCOME(status);
}

static RK_OWN_CLEANUP void end_turn(rk_proc *self, void *unused) {
    (void)self, (void)unused;
    rk__mutex_lock(&starts.mutex);
    starts.under_way--;
    rk__wake_first(&starts.waiters);
    rk__mutex_unlock(&starts.mutex);
}

static void close_pipes(rk_proc *self, const rk_term pipes[3]) {
    for (int i = 0; i < 3; i++)
        if (!rk__is_none(pipes[i]))
            rk_socket_close(self, pipes[i]);
}

static RK_OWN_CLEANUP void close_streams(rk_proc *self, void *record) {
    const streams *opened = record;
    for (int i = 0; i < 3; i++)
        if (opened->theirs[i] >= 0)
            close(opened->theirs[i]);
    close_pipes(self, opened->ours);
}

static void check_options(const rk_subprocess_options *options) {
    RK_CHECK_RESERVED(rk_subprocess_options, options);
    if ((unsigned)options->input > RK_STDIO_INHERIT ||
        (unsigned)options->output > RK_STDIO_INHERIT || (unsigned)options->errors > RK_STDIO_MERGE)
        rk__fail("badarg", "rk_subprocess_options: each stream must be an rk_stdio, and only "
                           "`errors` can be RK_STDIO_MERGE");
    rk__framing_check("rk_subprocess_options", options->framing);
    rk__check_duration("rk_subprocess_options.grace", options->grace);
    if (rk__is_bare_number(options->timeout))
        rk__check_duration("rk_subprocess_options.timeout", options->timeout);
}

static rk__outcome open_pipe(rk_proc *self, streams *opened, int stream,
                             const rk_subprocess_options *options) {
    int ends[2]; /* to read, and to write */
    if (rk__os_pipe(ends) != 0)
        return rk__outcome_of(errno);
    opened->theirs[stream] = ends[stream != STDIN_FILENO];
    rk_socket_options framed = {.framing = options->framing, .max_frame = options->max_frame};
    if (stream == STDERR_FILENO && framed.framing != RK_FRAME_LINE)
        framed.framing = RK_FRAME_NONE;
    return rk__socket_open_pipe(self, ends[stream == STDIN_FILENO], &framed, &opened->ours[stream]);
}

static rk__outcome open_stream(rk_proc *self, streams *opened, int stream,
                               const rk_subprocess_options *options) {
    rk_stdio kind = (rk_stdio[]){options->input, options->output, options->errors}[stream];
    if (kind == RK_STDIO_PIPE || (kind == RK_STDIO_DEFAULT && stream != STDERR_FILENO))
        return open_pipe(self, opened, stream, options);
    if (kind == RK_STDIO_NULL &&
        (opened->theirs[stream] = open("/dev/null", O_RDWR | O_CLOEXEC)) < 0)
        return rk__outcome_of(errno);
    return RK_DONE;
}

rk_status rk_subprocess_start(rk_proc *self, const char *const *argv,
                              const rk_subprocess_options *options, rk_subprocess *subprocess) {
    static const rk_subprocess_options defaults;
    rk__check_pointer(__func__, argv ? argv[0] : NULL, "the name of a program");
    rk__check_pointer(__func__, subprocess, "a place for the subprocess");
    check_options(options = options ? options : &defaults);
    rk__outcome turn = take_turn(self);
    if (turn.status != RK_OK)
        return rk__conclude(self, turn);
    RK_DEFER(self, end_turn, NULL);
    streams opened = {.theirs = {-1, -1, -1}};
    RK_DEFER(self, close_streams, &opened);
    for (int stream = 0; stream < 3; stream++) {
        rk__outcome outcome = open_stream(self, &opened, stream, options);
        if (outcome.status != RK_OK)
            return rk__conclude(self, outcome);
    }
    int theirs[3] = {opened.theirs[0], opened.theirs[1], opened.theirs[2]};
    if (options->errors == RK_STDIO_MERGE)
        theirs[STDERR_FILENO] = theirs[STDOUT_FILENO] >= 0 ? theirs[STDOUT_FILENO] : STDOUT_FILENO;
    rk_subprocess started = {
        .input = opened.ours[0], .output = opened.ours[1], .errors = opened.ours[2]};
    rk_status status = rk__reaper_start(self, argv, options, theirs, &started);
    if (status != RK_OK)
        return status;
    opened.ours[0] = opened.ours[1] = opened.ours[2] = RK_NONE;
    *subprocess = started;
    return RK_OK;
}

void rk_subprocess_close(rk_proc *self, const rk_subprocess *subprocess) {
    rk__check_pointer(__func__, subprocess, "a subprocess");
    RK_CHECK_ARGUMENT(rk__is_local_pid(subprocess->pid), "the pid of a subprocess",
                      subprocess->pid);
    close_pipes(self, (rk_term[]){subprocess->input, subprocess->output, subprocess->errors});
    rk__reaper_stop(self, subprocess->pid);
}
