/* run.c: a subprocess from start to end.
 *
 * A program may write before it has read all of its input, and to either stream. So another process
 * feeds it, while the caller takes both of its outputs as messages: no pipe can fill and stall it.
 */
#include "io/outcome.h"
#include "process/lifecycle/cleanup.h"
#include "process/lifecycle/spawn.h"
#include "process/mailbox/receive.h"
#include "process/wait.h"
#include "rookery.h"
#include "sched/failure.h"
#include "sched/seeded.h"
#include "term/core/iolist.h"
#include "term/core/resource.h"

#define DEFAULT_MAX_OUTPUT ((size_t)64 << 20)

enum {
    CREDIT = 4 /* messages that a pipe may send ahead */
};

typedef struct {
    rk_subprocess child;
    rk_builder output, errors;
    size_t room; /* bytes that may still be added to the two */
    unsigned open_pipes;
    rk_term status; /* RK_NONE until the program has exited */
} run;

static void subprocess_feeder(rk_proc *self, rk_term arg) {
    rk_term pipe = rk_element(arg, 0);
    /* A program need not read all of its input, so a failure here is none of the run's. */
    if (rk_socket_write(self, pipe, rk_element(arg, 1), RK_FOREVER) != RK_CANCELLED)
        rk_socket_close(self, pipe);
}

static bool is_pipe(rk_term term, rk_term pipe) {
    return !rk__is_none(pipe) && rk_is_socket(term) &&
           rk__resource_of(term) == rk__resource_of(pipe);
}

static bool is_from_child(rk_term message, const void *context) {
    const rk_subprocess *child = context;
    if (!rk__boxed_is(message, RK_BOX_TUPLE) || rk__field_count(message) < 2)
        return false;
    rk_term source = rk__field(message, 1);
    return rk__same(source, child->pid) || is_pipe(source, child->output) ||
           is_pipe(source, child->errors);
}

/* Takes the next message about the child. Fails with RK_TIMEOUT, RK_CANCELLED or RK_LIMIT. */
static rk_status take_message(rk_proc *self, run *current, int64_t deadline) {
    rk_term message;
    rk__yield_point(self, RK_COST_RECEIVE);
    rk_status status = rk__receive_if(self, is_from_child, &current->child, RK_NONE, deadline,
                                      RK_BLOCK_IO, &message);
    if (status != RK_OK)
        return status;
    rk_term tag = rk__field(message, 0), source = rk__field(message, 1);
    if (rk__same(tag, RK_ATOM(exited))) {
        current->status = rk__field(message, 2);
    } else if (rk__same(tag, RK_ATOM(closed))) {
        current->open_pipes--;
    } else if (rk__same(tag, RK_ATOM(passive))) {
        rk_socket_activate(self, source, CREDIT);
    } else if (rk__same(tag, RK_ATOM(data))) {
        rk_term data = rk__field(message, 2);
        size_t size = rk__min(rk_binary_size(data), current->room);
        rk_builder *into =
            is_pipe(source, current->child.output) ? &current->output : &current->errors;
        rk_builder_append(self, into, rk_binary_bytes(data), size);
        current->room -= size;
        return size < rk_binary_size(data) ? RK_LIMIT : RK_OK;
    }
    return RK_OK;
}

/* Until the program exits, its reaper minds the deadline. After that, a descendant that has left
 * the process group may still hold a pipe open. */
static rk_status collect(rk_proc *self, run *current, int64_t deadline) {
    const rk_term pipes[] = {current->child.output, current->child.errors};
    for (size_t i = 0; i < RK_COUNT_OF(pipes); i++) {
        if (!rk__is_none(pipes[i])) {
            current->open_pipes++;
            rk_socket_activate(self, pipes[i], CREDIT);
        }
    }
    rk_status status = RK_OK;
    while (status == RK_OK && (rk__is_none(current->status) || current->open_pipes > 0))
        status = take_message(self, current, rk__is_none(current->status) ? RK_NEVER : deadline);
    return status;
}

/* Ends the program if need be, and takes all that is left of its messages. */
static void stop_and_drain(rk_proc *self, run *current) {
    rk_subprocess_close(self, &current->child);
    for (rk_status status = RK_OK; status == RK_OK || status == RK_LIMIT;)
        status = take_message(self, current, rk__is_none(current->status) ? RK_NEVER : 0);
}

static rk_status feed(rk_proc *self, rk_term pipe, rk_term input) {
    if (!rk__is_none(input))
        return rk__try_spawn_private(self, subprocess_feeder, rk_tuple2(self, pipe, input), NULL,
                                     NULL);
    if (!rk__is_none(pipe))
        rk_socket_close(self, pipe);
    return RK_OK;
}

static rk_status conclude_run(rk_proc *self, rk_status collected, rk_term status) {
    if (collected == RK_LIMIT)
        return rk__conclude(self, rk__outcome_named(RK_LIMIT, "max_output"));
    if (collected != RK_OK || rk__same(status, RK_ATOM(timeout)))
        return rk__conclude(self, RK_OUTCOME(collected == RK_OK ? RK_TIMEOUT : collected));
    return rk__same(status, rk__small(0)) ? RK_OK : rk__explain(self, RK_EXITED, status);
}

static RK_OWN_CLEANUP void stop_keeping_pace(rk_proc *self, void *unused) {
    (void)self, (void)unused;
    rk__seeded_keep_pace(false);
}

static rk_subprocess_options settle(const rk_subprocess_options *given, rk_term input) {
    rk_subprocess_options options = given ? *given : (rk_subprocess_options){0};
    if (!rk__is_none(input) && options.input != RK_STDIO_DEFAULT && options.input != RK_STDIO_PIPE)
        rk__fail("badarg", "rk_subprocess_run: there is input, but no pipe for it");
    if (options.errors == RK_STDIO_DEFAULT)
        options.errors = RK_STDIO_PIPE;
    options.framing = RK_FRAME_NONE;
    options.max_frame = 0;
    return options;
}

rk_status rk_subprocess_run(rk_proc *self, const char *const *argv, rk_term input,
                            const rk_subprocess_options *options, rk_subprocess_result *result) {
    if (!rk__is_none(input))
        (void)rk__iolist_size(__func__, input); /* refuses what is no iolist */
    rk_subprocess_options settled = settle(options, input);
    run current = {.room = settled.max_output ? settled.max_output : DEFAULT_MAX_OUTPUT};
    rk__seeded_keep_pace(true); /* the pipes may outlast the reaper */
    RK_DEFER(self, stop_keeping_pace, NULL);
    rk_status status = rk_subprocess_start(self, argv, &settled, &current.child);
    if (status != RK_OK)
        return status;
    rk_status fed = feed(self, current.child.input, input);
    status = fed == RK_OK ? collect(self, &current, rk__deadline_of(settled.timeout)) : fed;
    stop_and_drain(self, &current);
    if (fed != RK_OK)
        return rk__conclude(self, RK_OUTCOME(fed));
    if (result && status != RK_CANCELLED)
        *result = (rk_subprocess_result){.status = current.status,
                                         .output = rk_builder_finish(self, &current.output),
                                         .errors = rk_builder_finish(self, &current.errors)};
    return conclude_run(self, status, current.status);
}
