/* server.c: the server's side: its loop, its system messages, and how it ends.
 *
 * An idle server is its record and one small block. Its kind is the record's `origin`, which also
 * names it, and a state that is a term lives in the record's own root, `resume_arg`. Between
 * messages it parks, so every wake-up enters the loop afresh. Design: docs/design/servers.md.
 */
#include "behaviour/server.h"

#include "behaviour/state.h"
#include "process/call.h"
#include "process/host.h"
#include "process/lifecycle/cleanup.h"
#include "process/lifecycle/exit.h"
#include "process/log/report.h"
#include "process/mailbox/receive.h"
#include "process/signal/signal.h"
#include "process/timer/alarm.h"
#include "process/wait.h"
#include "rookery/link.h"
#include "rookery/log.h"
#include "rookery/pattern.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"

typedef enum {
    STARTING,
    RUNNING,
    TERMINATED, /* `terminate` has begun, or will never run */
    RELEASED    /* `cleanup` has begun */
} server_phase;

typedef struct {
    /* The message being handled, or while `unwinding` the exit reason. The field is not a root: a
     * local variable in this file keeps the term in place. */
    rk_term current;
    uint64_t parent : 56; /* the payload of its pid */
    uint64_t phase : 6;
    bool has_roots : 1;
    bool unwinding : 1; /* its clean-ups are running */
    _Alignas(16) unsigned char state[];
} instance;

_Static_assert(sizeof(instance) == 16, "every server pays for each byte");

static const rk_server *kind_of(const rk_proc *self) {
    return (const rk_server *)(const void *)self->origin;
}

static instance *instance_of(const rk_proc *self) {
    return self->behaviour;
}

static void *state_of(rk_proc *self) {
    return kind_of(self)->state_size ? (void *)instance_of(self)->state : &self->mutator.resume_arg;
}

const void *rk__server_state(rk_proc *server) {
    return state_of(server);
}

static rk_term parent_of(const rk_proc *self) {
    return rk__immediate(RK_IMM_PID, instance_of(self)->parent);
}

bool rk__is_orderly(rk_term reason) {
    return rk__same(reason, RK_ATOM(normal)) || rk__same(reason, RK_ATOM(shutdown)) ||
           rk__is_tagged(reason, RK_ATOM(shutdown), 2);
}

/* Ending */

static void terminate(rk_proc *self, rk_term reason) {
    instance *server = instance_of(self);
    if (server->phase != RUNNING)
        return;
    server->phase = TERMINATED;
    if (kind_of(self)->terminate)
        kind_of(self)->terminate(self, reason, state_of(self));
}

static RK_NORETURN void stop(rk_proc *self, rk_term reason) {
    terminate(self, reason);
    rk_exit(self, reason);
}

static rk_term last_message(rk_proc *self) {
    return instance_of(self)->unwinding ? RK_NONE : instance_of(self)->current;
}

/* Runs `fn` as the clean-ups of any process run: with every wait cancelled. */
static void unwind(rk_proc *self, rk_term reason, void (*fn)(rk_proc *self)) {
    instance *server = instance_of(self);
    rk_term message = last_message(self);
    server->current = reason;
    self->exiting = server->unwinding = true;
    fn(self);
    self->exiting = server->unwinding = false;
    server->current = message;
    RK_KEEP_ALIVE(reason);
}

static void release(rk_proc *self) {
    instance *server = instance_of(self);
    bool due = server->phase != RELEASED;
    server->phase = RELEASED;
    if (due && kind_of(self)->cleanup && !rk__has_crashed(self))
        kind_of(self)->cleanup(self, state_of(self));
}

/* A starter learns of a failed start from its status, and must get no exit signal as well. */
static void leave_starter(rk_proc *self) {
    rk_unlink(self, parent_of(self));
}

static rk_term finish(rk_proc *self, rk_term reason, rk__ending how) {
    instance *server = instance_of(self);
    const rk_server *kind = kind_of(self);
    bool killed = rk__peek(self) & RK_KILLED;
    rk__leave_regions(self);
    if (server->unwinding && !rk__same(server->current, RK_ATOM(normal)))
        reason = server->current; /* a clean-up has failed; the first bad reason stands */
    else if (how == RK_ENDS_BY_EXIT && !killed && !rk__is_orderly(reason))
        rk__report_crash(self, reason, NULL, true);

    if (server->phase == STARTING)
        unwind(self, reason, leave_starter);
    if (server->phase == RUNNING && (killed || how == RK_ENDS_STARVED))
        server->phase = TERMINATED;
    unwind(self, reason, rk__run_cleanups);
    terminate(self, reason);
    unwind(self, reason, release);

    if (server->has_roots)
        rk_root_remove(self, (rk_term *)server->state);
    rk__pool_free(server, sizeof *server + kind->state_size);
    self->serves = false;
    return reason;
}

void rk__servers_start(void) {
    rk__serving = (rk__server_hooks){last_message, finish};
}

/* System messages */

static RK_ALWAYS_INLINE bool is_parents_exit(const rk_proc *self, rk_term message) {
    if (!rk__is_tagged(message, RK_ATOM(EXIT), 3))
        return false;
    rk_term from = rk__field(message, 1);
    return rk__same(from, parent_of(self)) ||
           (rk__same(from, rk__pid_of(self)) && rk__same(rk__field(message, 2), RK_ATOM(shutdown)));
}

static RK_ALWAYS_INLINE bool is_control(rk_term message, const void *self) {
    return rk__is_tagged(message, RK_ATOM(system), 3) || is_parents_exit(self, message);
}

/* The reply to a request that neither suspends, resumes nor ends the server. */
static rk_term inspect(rk_proc *self, rk_term from, rk_term request, bool suspended) {
    const rk_server *kind = kind_of(self);
    rk_term fun, caller, node = RK_NONE;
    if (rk__same(request, RK_ATOM(get_state)))
        return rk_tuple2(self, RK_ATOM(ok), rk__state_as_term(self, kind, state_of(self)));
    if (rk_match(self, request, "get_status"))
        return rk__state_as_status(self, kind, state_of(self), parent_of(self), suspended);
    if (rk_match(self, from, "{%, _}", &caller) && rk_is_pid(caller))
        node = rk__remote_node(caller);
    /* The second form is for a request that comes through a process of this node. */
    if (rk_match(self, request, "{replace_state, %}", &fun) ||
        rk_match(self, request, "{replace_state, %, %}", &fun, &node))
        return rk__state_replace(self, kind, state_of(self), fun, node);
    return rk_make(self, "{error, {unknown_system_msg, %}}", request);
}

/* Returns whether the server is suspended afterwards. */
static bool obey(rk_proc *self, rk_term message, bool suspended) {
    if (is_parents_exit(self, message))
        stop(self, rk__field(message, 2));
    rk_term from = rk__field(message, 1), request = rk__field(message, 2), reply = RK_ATOM(ok);
    bool ends = rk__is_tagged(request, RK_ATOM(terminate), 2);
    if (rk__same(request, RK_ATOM(suspend)) || rk__same(request, RK_ATOM(resume)))
        suspended = rk__same(request, RK_ATOM(suspend));
    else if (!ends)
        reply = inspect(self, from, request, suspended);
    rk__reply(self, from, reply);
    if (ends)
        stop(self, rk__field(request, 1));
    return suspended;
}

static RK_NOINLINE void handle_control(rk_proc *self, rk_term message) {
    for (bool suspended = false; (suspended = obey(self, message, suspended));) {
        if (rk__receive_if(self, is_control, self, RK_NONE, RK_NEVER, RK_BLOCK_RECEIVE, &message) !=
            RK_OK)
            rk__exit_killed(self);
        instance_of(self)->current = message;
    }
}

/* The loop */

static RK_ALWAYS_INLINE rk_result dispatch(rk_proc *self, const rk_server *kind, rk_term message,
                                           rk_term *from) {
    if (rk__is_tagged(message, RK_ATOM(gen_call), 3)) {
        if (RK_UNLIKELY(!kind->handle_call))
            rk__fail_with("bad_call", rk__field(message, 2), "the server has no handle_call");
        *from = rk__field(message, 1);
        return kind->handle_call(self, rk__field(message, 2), *from, state_of(self));
    }
    if (rk__is_tagged(message, RK_ATOM(gen_cast), 2)) {
        if (RK_UNLIKELY(!kind->handle_cast))
            rk__fail_with("bad_cast", rk__field(message, 1), "the server has no handle_cast");
        return kind->handle_cast(self, rk__field(message, 1), state_of(self));
    }
    if (RK_LIKELY(kind->handle_info))
        return kind->handle_info(self, message, state_of(self));
    rk_log(self, RK_LOG_WARNING, rk_make(self, "#{message => %}", message),
           "dropped a message: the server has no handle_info");
    return RK_NOREPLY;
}

static RK_NORETURN RK_COLD void refuse_result(const char *why) {
    rk__fail("bad_return_value", "a server's callback returned %s", why);
}

/* `from` is RK_NONE unless the result is of handle_call. */
static RK_ALWAYS_INLINE void check_result(const rk_result *result, rk_term from) {
    if (result->rk__answer && RK_UNLIKELY(rk__is_none(from) || rk__is_none(result->rk__reply)))
        refuse_result(rk__is_none(from) ? "a reply, with no call to answer" : "RK_NONE as a reply");
    if (RK_LIKELY(!result->rk__action))
        return;
    if (result->rk__action >= RK__CONFLICTS)
        refuse_result("two things to do next: an rk_then call takes RK_NOREPLY or RK_REPLY");
    if (result->rk__action == RK__STOPS && rk__is_none(result->rk__term))
        refuse_result("RK_NONE as a reason");
}

static RK_ALWAYS_INLINE void answer(rk_proc *self, const rk_result *result, rk_term from) {
    if (result->rk__answer)
        rk__reply(self, from, result->rk__reply);
}

/* A yield point. It ends even a killed server that unwinds by itself, since between callbacks there
 * are no frames left to unwind. */
static RK_ALWAYS_INLINE void charge(rk_proc *self) {
    if (RK_UNLIKELY(rk__must_give_way(self, RK_COST_RECEIVE))) {
        rk__give_way(self);
        if (rk__peek(self) & RK_KILLED)
            rk__exit_killed(self);
    }
}

static void shrink(rk_proc *self) {
    instance_of(self)->current = RK_NONE;
    if (!rk__has_mail(self))
        rk__heap_shrink(self, true);
}

/* Frees the start argument, and what init dropped. Nobody asked for this collection, so in a large
 * heap it only begins a cycle. */
static void tidy_after_init(rk_proc *self) {
    instance_of(self)->current = RK_NONE;
    if (!rk__has_mail(self) && rk__heap_tidy(self, true) == RK_TIDY_FAILED)
        rk__fail_allocation(self);
}

/* Does what a checked result asks, and returns when the wait for the next message is to end. */
static RK_NOINLINE int64_t act(rk_proc *self, rk_result result, rk_term from) {
    if (result.rk__action == RK__STOPS)
        terminate(self, result.rk__term);
    answer(self, &result, from);
    while (result.rk__action == RK__CONTINUES) {
        if (!kind_of(self)->handle_continue)
            refuse_result("rk_then_continue, but there is no handle_continue");
        charge(self);
        result = kind_of(self)->handle_continue(self, result.rk__term, state_of(self));
        check_result(&result, RK_NONE);
    }
    if (result.rk__action == RK__STOPS)
        stop(self, result.rk__term);
    if (result.rk__action == RK__IGNORES)
        refuse_result("RK_IGNORE, which only init may");
    if (result.rk__action == RK__HIBERNATES)
        shrink(self);
    return result.rk__action == RK__TIMES_OUT ? rk__deadline_of(result.rk__time) : RK_NEVER;
}

static void serve(rk_proc *self, rk_term state) {
    self->mutator.resume_arg = state;
    int64_t deadline = self->alarm ? self->alarm->deadline : RK_NEVER;
    const rk_server *kind = kind_of(self);
    instance *server = instance_of(self);
    for (;;) {
        server->current = RK_NONE;
        rk_term message = rk__take(self), from = RK_NONE;
        if (rk__is_none(message)) {
            bool killed = rk__peek(self) & RK_KILLED;
            if (RK_LIKELY(deadline == RK_NEVER && !killed)) {
                rk__park_on_return(self, serve);
                return;
            }
            if (!killed && !rk__has_passed(deadline))
                rk__park(self, serve, self->mutator.resume_arg, deadline);
            message = RK_ATOM(timeout);
        }
        server->current = message;
        charge(self);
        if (!rk__is_tagged(message, RK_ATOM(gen_call), 3) &&
            RK_UNLIKELY(is_control(message, self))) {
            handle_control(self, message);
        } else {
            rk_result result = dispatch(self, kind, message, &from);
            check_result(&result, from);
            deadline = RK_NEVER;
            if (RK_LIKELY(!result.rk__action))
                answer(self, &result, from);
            else
                deadline = act(self, result, from);
        }
        RK_KEEP_ALIVE(message);
    }
}

/* Starting */

static void acknowledge(rk_proc *self, rk_term starter, rk_term outcome) {
    rk_term own = rk__pid_of(self);
    if (rk__signal_deliver(&(rk__signal){
            RK_SIGNAL_MESSAGE, own, starter,
            .payload = RK_LOCAL_TUPLE(3, RK_ATOM(ack), own, outcome)}) == RK_NO_MEMORY)
        rk__fail_allocation(self);
}

void rk__server_main(rk_proc *self, rk_term start) {
    const rk_server *kind = kind_of(self);
    rk_term starter = rk__field(start, 0);
    rk_term arg = rk__field_count(start) > 2 ? rk__field(start, 2) : RK_NONE;
    instance *server = rk__pool_zalloc(sizeof *server + kind->state_size);
    if (!server)
        rk__fail_allocation(self);
    server->parent = rk__payload(rk_bool_value(rk__field(start, 1)) ? starter : rk__pid_of(self)) &
                     (UINT64_MAX >> 8);
    self->behaviour = server;
    self->serves = true;
    if (kind->state_terms)
        rk_root_add(self, (rk_term *)server->state, kind->state_terms);
    server->has_roots = kind->state_terms > 0;
    if (kind->state_size == 0)
        self->mutator.resume_arg = arg;

    rk_result result = kind->init ? kind->init(self, arg, state_of(self)) : RK_NOREPLY;
    check_result(&result, RK_NONE);
    if (result.rk__action == RK__STOPS)
        rk_exit(self, result.rk__term);
    if (result.rk__action == RK__IGNORES) {
        acknowledge(self, starter, RK_ATOM(ignore));
        rk_exit(self, RK_ATOM(normal));
    }
    acknowledge(self, starter, RK_ATOM(ok));
    server->phase = RUNNING;
    int64_t deadline = act(self, result, RK_NONE);
    if (result.rk__action != RK__HIBERNATES)
        tidy_after_init(self);
    rk__park(self, serve, self->mutator.resume_arg, deadline);
}
