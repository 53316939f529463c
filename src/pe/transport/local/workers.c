/* workers.c: a process asks for a worker and waits, and the sockets' thread starts it: the kernel
 * kills a child when the thread that made it ends, and a process has no thread to call its own.
 *
 * A live worker holds the scheduler, since it may yet wake a process.
 */
#include "pe/transport/local/workers.h"

#include "heap/alloc.h"
#include "pe/routing/gateway.h"
#include "pe/transport/forwarding.h"
#include "pe/transport/session.h"
#include "platform/lock.h"
#include "process/host.h"
#include "process/wait.h"
#include "sched/failure.h"
#include "sched/sched.h"
#include "term/core/options.h"
#include "term/core/status.h"
#include "util/vector.h"

#include <string.h>

enum {
    DEFAULT_TIMEOUT_S = 30
};

/* How a worker was started. It outlives the worker, for a restart. */
typedef struct {
    uint32_t schedulers;
    rk_pe first;     /* of the workers in a row that were started so */
    int64_t timeout; /* ns */
} worker_config;

static struct {
    RK_MUTEX(RK_RANK_PE_WORKERS) mutex; /* guards all of it */
    size_t started;
    rk__vector configs; /* in order; one for each change of the options */
} workers;

void rk__workers_free(void) {
    rk__vector_free(&workers.configs);
    workers.started = 0;
}

rk_pe rk__workers_next(rk__pe_socket **cursor) {
    while ((*cursor = *cursor ? (*cursor)->next : rk__pe_sockets_newest())) {
        rk__wire *wire = &(*cursor)->wire;
        rk__mutex_lock(&wire->mutex);
        rk_pe pe = wire->state == RK_WIRE_OPEN ? wire->pe : -1;
        rk__mutex_unlock(&wire->mutex);
        if (pe >= rk__session.count)
            return pe;
    }
    return -1;
}

static bool note_config(worker_config how) {
    worker_config *last = rk__vector_top(&workers.configs, sizeof how);
    if (last && last->schedulers == how.schedulers && last->timeout == how.timeout)
        return true;
    if ((last = rk__vector_push(&workers.configs, sizeof how)))
        *last = how;
    return last != NULL;
}

static rk_status take_number(worker_config how, rk_pe *pe) {
    rk__mutex_lock(&workers.mutex);
    size_t number = (workers.started + 1) * (size_t)rk__session.count + (size_t)rk__session.self;
    *pe = how.first = (rk_pe)number;
    rk_status status = number >= RK_MAX_PES ? RK_LIMIT : note_config(how) ? RK_OK : RK_NO_MEMORY;
    workers.started += status == RK_OK;
    rk__mutex_unlock(&workers.mutex);
    return status;
}

/* False if `pe` was never a worker of this PE. */
static bool find_config(rk_pe pe, worker_config *how) {
    if (pe < rk__session.count || rk__parent_of(pe) != rk__session.self)
        return false;
    rk__mutex_lock(&workers.mutex);
    bool found = (size_t)(pe / rk__session.count) <= workers.started;
    if (found) {
        const worker_config *config = rk__vector_top(&workers.configs, sizeof *how);
        while (config->first > pe)
            config--;
        *how = *config;
    }
    rk__mutex_unlock(&workers.mutex);
    return found;
}

/* A socket that is now in use: one that an earlier worker left, or a new one. */
static rk__pe_socket *take_socket(void) {
    for (rk__pe_socket *socket = rk__pe_sockets_newest(); socket; socket = socket->next) {
        rk__mutex_lock(&socket->wire.mutex);
        bool vacant = !socket->in_use && !socket->claimed;
        if (vacant) {
            socket->wire.pe = -1;
            socket->in_use = true;
            socket->killed = false;
            socket->start_error = 0;
        }
        rk__mutex_unlock(&socket->wire.mutex);
        if (vacant)
            return socket;
    }
    return rk__pe_socket_new();
}

/* Has the thread start `pe`, and returns its socket, claimed. Null if memory has run out. */
static rk__pe_socket *order(rk_pe pe, uint32_t schedulers) {
    rk__pe_socket *socket = take_socket();
    if (!socket)
        return NULL;
    bool routed = rk__routes_add(&socket->wire, pe);
    if (routed) {
        rk__sched_hold();
        rk__gateway_greet(pe);
    }
    rk__mutex_lock(&socket->wire.mutex);
    socket->in_use = socket->claimed = routed;
    socket->to_start = routed ? schedulers : 0;
    rk__mutex_unlock(&socket->wire.mutex);
    rk__pe_sockets_start_workers();
    return routed ? socket : NULL;
}

static bool never(const rk__wire *wire) {
    (void)wire;
    return false;
}

static rk_status refuse_for(rk_proc *self, int error) {
    return rk__refusef(self, RK_SYSTEM, "cannot start a worker: %s", strerror(error));
}

static rk_status await_start(rk_proc *self, rk__pe_socket *socket, rk_pe pe, int64_t deadline) {
    rk__wire *wire = &socket->wire;
    rk_status status = rk__wire_await(self, wire, pe, rk__wire_is_initialised, deadline);
    if (status == RK_CANCELLED)
        rk__pe_socket_dismiss(wire, pe);
    else if (status != RK_OK)
        wire->carrier->kill(wire, pe);
    rk__mutex_lock(&wire->mutex);
    bool ended = !wire->initialised;
    int error = socket->start_error;
    socket->claimed = false;
    rk__mutex_unlock(&wire->mutex);
    if (status == RK_CANCELLED)
        rk__heed_kill(self);
    if (status != RK_OK)
        return rk__refuse(self, status);
    if (error)
        return refuse_for(self, error);
    return ended ? rk__explain(self, RK_EXITED, rk_pe_exit_reason(self, pe)) : RK_OK;
}

static rk_status start(rk_proc *self, worker_config how, rk_pe *worker) {
    rk__yield_point(self, RK_COST_SPAWN);
    if (!rk__session.is_program)
        return rk__refusef(self, RK_UNSUPPORTED, "only a program run by rk_main has workers");
    if (rk__session.self >= rk__session.count)
        return rk__refusef(self, RK_UNSUPPORTED, "a worker cannot start workers");
    int64_t deadline = rk__later(rk_now(), how.timeout);
    if (!rk__can_wait(self, deadline))
        rk__fail_to_wait(self);
    rk_pe pe;
    rk_status status = atomic_load(&rk__session.finishing) ? RK_CANCELLED : rk__pe_open(self);
    if (status != RK_OK || (status = take_number(how, &pe)) != RK_OK)
        return rk__refuse(self, status);
    int error = rk__pe_sockets_start();
    if (error)
        return refuse_for(self, error);
    rk__pe_socket *socket = order(pe, how.schedulers);
    if (!socket)
        return rk__refuse(self, RK_NO_MEMORY);
    if (atomic_load(&rk__session.finishing)) /* FINISH may have gone round without it */
        socket->wire.carrier->kill(&socket->wire, pe);
    if ((status = await_start(self, socket, pe, deadline)) == RK_OK)
        *worker = pe;
    return status;
}

rk_status rk_worker_start(rk_proc *self, const rk_worker_options *options, rk_pe *worker) {
    rk__note_escape(RK_ESCAPE_SUBPROCESS);
    worker_config how = {.schedulers = 1, .timeout = RK_SECONDS(DEFAULT_TIMEOUT_S).ns};
    RK_CHECK_RESERVED(rk_worker_options, options);
    if (options)
        rk__check_duration("rk_worker_options.timeout", options->timeout);
    if (options && options->schedulers)
        how.schedulers = options->schedulers;
    if (options && options->timeout.kind != RK_TIME_UNSET)
        how.timeout = rk_remaining(options->timeout);
    if (how.schedulers > RK_MOST_SCHEDULERS)
        return rk__refusef(self, RK_LIMIT, "a worker has at most %d schedulers",
                           RK_MOST_SCHEDULERS);
    return start(self, how, worker);
}

static worker_config config_of(rk_pe worker, const char *caller) {
    worker_config how;
    if (!find_config(worker, &how))
        rk__fail("badarg", "%s: PE %d is not a worker of PE %d", caller, worker, rk__session.self);
    return how;
}

static bool kill_and_wait(rk_proc *self, rk_pe worker) {
    rk__wire *wire = rk__routes_neighbour(worker);
    if (!wire)
        return false;
    rk__pe_socket_dismiss(wire, worker);
    rk_status status = rk__wire_await(self, wire, worker, never, RK_NEVER);
    if (status == RK_NO_MEMORY)
        rk__fail_to_wait(self);
    rk__heed_kill(self);
    return true;
}

bool rk_worker_kill(rk_proc *self, rk_pe worker) {
    config_of(worker, __func__);
    return kill_and_wait(self, worker);
}

rk_status rk_worker_restart(rk_proc *self, rk_pe *worker) {
    worker_config how = config_of(*worker, __func__);
    kill_and_wait(self, *worker);
    return start(self, how, worker);
}
