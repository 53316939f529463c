/* client.c: the other side of a server: starting, calling and stopping one. */
#include "behaviour/server.h"

#include "behaviour/spec.h"
#include "process/call.h"
#include "process/lifecycle/spawn.h"
#include "process/log/report.h"
#include "process/mailbox/receive.h"
#include "process/mailbox/send.h"
#include "process/names.h"
#include "process/signal/monitor.h"
#include "process/signal/signal.h"
#include "process/wait.h"
#include "rookery/link.h"
#include "rookery/pattern.h"
#include "term/core/atom.h"
#include "term/core/check.h"
#include "term/core/data.h"
#include "term/core/status.h"

/* Starting */

rk_status rk__spawn_named(rk_proc *self, rk_proc_fn *fn, rk_proc_fn *origin, rk_term arg,
                          const rk_spawn_options *options, rk_term *pid) {
    rk_proc *proc;
    rk_status status;
    while ((status = rk__create(self, fn, origin, arg, options, &proc)) == RK_EXISTS) {
        rk_term holder = rk__whereis(options->name);
        if (!rk__is_none(holder))
            return rk__explain(self, status, rk_make(self, "{already_started, %}", holder));
    }
    if (status != RK_OK)
        return rk__refuse(self, status);
    /* On a shared stack, a child that blocks could stall its own supervisor. */
    if ((const void *)origin == &rk__supervisor)
        rk__task_never_share(rk__task_of(proc));
    *pid = rk__pid_of(proc);
    rk__task_start(rk__task_of(proc), rk__task_of(self));
    return RK_OK;
}

rk_status rk__await_down(rk_proc *self, rk_term ref, int64_t deadline, rk_term *reason) {
    rk_term down;
    rk_status status = rk__receive_if(self, rk__is_down, &ref, ref, deadline, RK_BLOCK_CALL, &down);
    if (status == RK_OK)
        *reason = rk__field(down, 4);
    return status;
}

typedef struct {
    rk_term pid, monitor;
} starting;

static bool is_news_of(rk_term message, const void *context) {
    const starting *server = context;
    return rk__is_down(message, &server->monitor) || (rk__is_tagged(message, RK_ATOM(ack), 3) &&
                                                      rk__same(rk__field(message, 1), server->pid));
}

/* Waits for the server's `ack` or its 'DOWN'. Neither can be older than the monitor, so the
 * monitor's bookmark serves for both. */
static rk_status await_news(rk_proc *self, const starting *server, int64_t deadline,
                            rk_term *news) {
    return rk__receive_if(self, is_news_of, server, server->monitor, deadline, RK_BLOCK_CALL, news);
}

/* Waits until a server that will not start is gone, or `self` is cancelled, and drops its news. */
static void await_gone(rk_proc *self, const starting *server) {
    rk_term news;
    while (await_news(self, server, RK_NEVER, &news) == RK_OK)
        if (rk__is_down(news, &server->monitor))
            return;
    rk_demonitor_flush(self, server->monitor);
}

static void abandon(rk_proc *self, const starting *server) {
    rk_no_yield_begin(self); /* a starter that has been killed must still get this far */
    rk_unlink(self, server->pid);
    rk_kill(self, server->pid);
    rk_no_yield_end(self);
    await_gone(self, server);
}

rk_status rk__server_start(rk_proc *self, const rk_server *server, rk_term arg,
                           const rk_spawn_options *options, rk_term *pid) {
    rk_spawn_options watched = options ? *options : (rk_spawn_options){0};
    rk_term own = rk__pid_of(self), linked = rk_bool(watched.link), *monitor = watched.monitor;
    rk_term start =
        rk__is_none(arg) ? RK_LOCAL_TUPLE(2, own, linked) : RK_LOCAL_TUPLE(3, own, linked, arg);
    int64_t deadline = rk__deadline_of(server->init_timeout);
    starting child;
    watched.monitor = &child.monitor;
    rk_status status = rk__spawn_named(self, rk__server_main, (rk_proc_fn *)(const void *)server,
                                       start, &watched, &child.pid);
    if (status != RK_OK)
        return status;

    rk_term news;
    if ((status = await_news(self, &child, deadline, &news)) != RK_OK) {
        abandon(self, &child);
        return rk__refuse(self, status);
    }
    if (rk__is_down(news, &child.monitor))
        return rk__explain(self, RK_EXITED, rk__field(news, 4));
    if (rk__same(rk__field(news, 2), RK_ATOM(ignore))) {
        await_gone(self, &child);
        child = (starting){0};
    } else if (!monitor) {
        rk_demonitor_flush(self, child.monitor);
    }
    if (monitor)
        *monitor = child.monitor;
    if (pid)
        *pid = child.pid;
    return RK_OK;
}

rk_status rk_server_start(rk_proc *self, const rk_server *server, rk_term arg,
                          const rk_spawn_options *options, rk_term *pid) {
    rk__server_check(__func__, server);
    return rk__server_start(self, server, arg, options, pid);
}

rk_term rk__started(rk_proc *self, const char *function, rk_status status, rk_term pid) {
    if (status == RK_OK)
        return pid;
    rk_term reason = rk_reason(self);
    if (!self->serves) /* a server reports its own end */
        rk__report_crash(self, reason, function, true);
    rk_exit(self, reason);
}

rk_term rk_server_start_link(rk_proc *self, const rk_server *server, rk_term arg) {
    rk__server_check(__func__, server);
    rk_term pid = RK_NONE;
    rk_status status = rk__server_start(self, server, arg, &(rk_spawn_options){.link = true}, &pid);
    return rk__started(self, "rk_server_start_link: it did not start", status, pid);
}

/* Requests */

static RK_ALWAYS_INLINE void check_address(const char *function, rk_term server) {
    if (RK_UNLIKELY(!rk__is_local_pid(server)) && !rk_is_pid(server) && !rk__is_atom(server) &&
        !rk__is_name_at_node(server))
        rk__bad_argument(function, "a pid, a name or {Name, Node}", server);
}

rk_status rk_call(rk_proc *self, rk_term server, rk_term request, rk_time timeout, rk_term *reply) {
    check_address(__func__, server);
    RK_CHECK_TERM(request);
    rk_term unwanted;
    return rk__call(self, server, RK_ATOM(gen_call), request, rk__deadline_of(timeout),
                    reply ? reply : &unwanted);
}

void rk_cast(rk_proc *self, rk_term server, rk_term request) {
    check_address(__func__, server);
    RK_CHECK_TERM(request);
    rk_term to = rk__is_local_pid(server) ? server : rk__resolve(server);
    if (rk__is_none(to))
        rk__yield_point(self, RK_COST_SEND);
    else
        rk_send(self, to, RK_LOCAL_TUPLE(2, RK_ATOM(gen_cast), request));
}

void rk_reply(rk_proc *self, rk_term from, rk_term reply) {
    RK_CHECK_TERM(reply);
    rk__yield_point(self, RK_COST_SEND);
    RK_CHECK_ARGUMENT(rk__reply(self, from, reply), "the {Pid, Tag} of a call", from);
}

static rk_status command(rk_proc *self, const char *function, rk_term server, rk_term request,
                         rk_time timeout, rk_term *reply) {
    check_address(function, server);
    return rk__call(self, server, RK_ATOM(system), request, rk__deadline_of(timeout), reply);
}

rk_status rk_server_get_state(rk_proc *self, rk_term server, rk_time timeout, rk_term *state) {
    rk__check_pointer(__func__, state, "a place for the state");
    rk_term reply;
    rk_status status = command(self, __func__, server, RK_ATOM(get_state), timeout, &reply);
    if (status != RK_OK || rk_match(self, reply, "{ok, %}", state))
        return status;
    if (rk_match(self, reply, "{error, _}"))
        return rk__explain(self, RK_INVALID, reply);
    *state = reply; /* as OTP 25 answers */
    return RK_OK;
}

rk_status rk_server_suspend(rk_proc *self, rk_term server, rk_time timeout) {
    return command(self, __func__, server, RK_ATOM(suspend), timeout, &(rk_term){0});
}

rk_status rk_server_resume(rk_proc *self, rk_term server, rk_time timeout) {
    return command(self, __func__, server, RK_ATOM(resume), timeout, &(rk_term){0});
}

rk_status rk_server_stop(rk_proc *self, rk_term server, rk_term reason, rk_time timeout) {
    check_address(__func__, server);
    RK_CHECK_TERM(reason);
    if (rk__is_none(server = rk__resolve(server)))
        return rk__refuse(self, RK_NOPROC);
    int64_t deadline = rk__deadline_of(timeout);
    rk_term ref = rk_monitor(self, server), ended;
    rk_status status = rk__call(self, server, RK_ATOM(system),
                                rk_tuple2(self, RK_ATOM(terminate), reason), deadline, &ended);
    if (status == RK_OK || status == RK_EXITED) {
        if ((status = rk__await_down(self, ref, deadline, &ended)) == RK_OK)
            return rk_equal(ended, reason) ? RK_OK : rk__explain(self, RK_EXITED, ended);
    }
    rk_demonitor_flush(self, ref);
    return rk__refuse(self, status);
}
