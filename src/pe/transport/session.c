/* session.c: READY and FINISH. A PE tells its parent that it is ready, and FINISH spreads from any
 * launched PE to PE 0 and from there to all. A worker that stops ends only itself.
 *
 * A PE with a parent or launched children holds the scheduler from `open` to `finish`.
 */
#include "pe/transport/session.h"

#include "pe/transport/forwarding.h"
#include "pe/transport/liveness.h"
#include "pe/transport/local/local.h"
#include "pe/transport/local/workers.h"
#include "pe/transport/mpi/mpi.h"
#include "platform/cores.h"
#include "platform/executable.h"
#include "platform/fault.h"
#include "platform/output.h"
#include "process/lifecycle/spawn.h"
#include "process/log/log.h"
#include "process/wait.h"
#include "sched/sched.h"
#include "telemetry/control.h"
#include "util/hash.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define SERVICE_STACK ((size_t)1 << 20)

enum {
    PATIENCE_S = 10, /* before a PE that is slow to start is reported */
    EXIT_TIME_S = 5  /* for a PE to exit, beyond the grace periods of its processes */
};

rk__session_state rk__session = {.count = 1};

static _Atomic bool holding;

static bool has_peers(void) {
    return rk__session.self > 0 || rk__session.count > 1;
}

uint64_t rk__session_identity(void) {
    if (atomic_load(&rk__session.identity) == 0)
        atomic_store(&rk__session.identity, rk__executable_identity(rk__hash_bytes));
    return atomic_load(&rk__session.identity);
}

bool rk__session_accepts(rk_pe pe, uint64_t identity) {
    if (identity != rk__session_identity())
        rk__logf(RK_LOG_ERROR, RK_NONE,
                 "PE %d is refused: its executable, or its librookery, is not that of PE %d", pe,
                 rk__session.self);
    return identity == rk__session_identity();
}

static void tell_initialised(void) {
    if (rk__session.self > 0 && atomic_load(&rk__session.serving))
        rk__routes_tell(rk__parent_of(rk__session.self), RK_FRAME_INITIALISED,
                        rk__telemetry_is_logging(), 0);
}

/* Launching */

static rk_status launch_locally(const rk__launch_info *launch, char *error, size_t size) {
    int cause = !rk__routes_open() ? ENOMEM : launch ? rk__local_join(launch) : rk__local_launch();
    if (cause) {
        (void)snprintf(error, size, "PE %d cannot %s: %s", rk__session.self,
                       launch ? "join the others" : "start the others", strerror(cause));
        return RK_SYSTEM;
    }
    if (launch)
        rk__routes_tell(rk__parent_of(launch->self), RK_FRAME_READY,
                        (int64_t)rk__session_identity(), 0);
    return RK_OK;
}

/* Learns which PE this is, and with how many it shares its cores. */
static rk_status find_place(rk_options *options, rk__share *share, char *error, size_t size) {
    const rk__launch_info *launch = rk__own_launch_info();
    const char *launcher = launch || options->ignore_launcher ? NULL : rk__mpi_launcher();
    if (!rk__session.is_program) {
        if (options->pes > 1 || launcher)
            rk__logf(RK_LOG_WARNING, RK_NONE,
                     "only rk_main runs on several PEs, so this runtime is on its own");
        return RK_OK;
    }
    if (!launch && !launcher && options->pes <= 1)
        return RK_OK;
    unsetenv("ROOKERY_PES"); /* it is not meant for the programs that this one starts */
    rk__session.under_mpi = launcher != NULL;
    if (launcher)
        return rk__mpi_join(launcher, share, error, size);
    rk__session.self = launch ? launch->self : 0;
    rk__session.count = launch ? launch->count : (rk_pe)options->pes;
    rk__session.clock_offset = launch ? launch->clock_offset : 0;
    if (launch)
        rk__session.program = launch->program;
    if (launch && launch->schedulers)
        options->schedulers = launch->schedulers;
    *share = (rk__share){(unsigned)rk__session.self, (unsigned)rk__session.count};
    return launch_locally(launch, error, size);
}

rk_status rk__session_launch(rk_options *options, void (*stop)(int status), char *error,
                             size_t size) {
    rk__session = (rk__session_state){
        .count = 1, .is_program = stop != NULL, .program = rk__os_seed(), .stop = stop};
    rk__liveness_start(options->pe_timeout.ns);
    rk__share share = {0, 1};
    rk_status status = find_place(options, &share, error, size);
    if (status != RK_OK)
        return status;
    if (options->schedulers == 0) {
        unsigned cores = rk__available_cores();
        unsigned mine = cores / share.among + (share.place < cores % share.among);
        options->schedulers = (uint32_t)rk__min(rk__max(mine, 1), RK_MOST_SCHEDULERS);
    }
    rk__telemetry_setup.log_begins = tell_initialised;
    rk__telemetry_setup.pe = (uint32_t)rk__session.self;
    rk__telemetry_setup.pe_count =
        (uint32_t)rk__max((size_t)rk__session.count, (size_t)rk__session.self + 1);
    rk__pe_identify(rk__session.self, rk__session.count);
    return RK_OK;
}

/* Starting */

static void *service_main(void *argument) {
    const rk__service *service = argument;
    rk__os_adopt_thread(service->name);
    void *fault_stack = rk__fault_stack_open();
    rk__worker *guest = rk__thread_attach(); /* without one, it only allocates more slowly */
    if (guest)
        rk__sched_release();
    rk__pass_destructors_to(rk__spawn_to_destroy); /* a slow one would stop all traffic */
    service->run();
    if (guest) {
        rk__sched_hold();
        rk__thread_detach(guest);
    }
    rk__fault_stack_close(fault_stack);
    return NULL;
}

bool rk__service_start(rk__os_thread *thread, const rk__service *service) {
    return rk__os_thread_start(thread, SERVICE_STACK, service_main, (void *)service);
}

static bool cannot_serve(const char *cause) {
    rk__logf(RK_LOG_ERROR, RK_NONE, "PE %d cannot start: %s", rk__session.self, cause);
    return false;
}

static void let_go(void) {
    if (atomic_exchange(&holding, false))
        rk__sched_release();
}

bool rk__session_open(rk_proc *self) {
    if (!has_peers())
        return true;
    if (rk__session.self > 0)
        rk__telemetry_align(rk__session.clock_offset);
    rk__sched_hold();
    atomic_store(&holding, true);
    if (atomic_load(&rk__session.finishing))
        let_go();
    rk_status status = rk__pe_open(self);
    return status == RK_OK || cannot_serve(rk_status_text(status));
}

static bool await_initialised(rk_proc *self, rk_pe pe) {
    rk__wire *wire = rk__routes_neighbour(pe);
    rk_status status = rk__wire_await(self, wire, pe, rk__wire_is_initialised,
                                      rk__deadline_of(RK_SECONDS(PATIENCE_S)));
    if (status == RK_TIMEOUT) {
        rk__logf(RK_LOG_WARNING, RK_NONE,
                 "still waiting for PE %d to reach rk_main and run the initialiser", pe);
        status = rk__wire_await(self, wire, pe, rk__wire_is_initialised, RK_NEVER);
    }
    if (status == RK_NO_MEMORY)
        return cannot_serve(rk_status_text(status));
    rk__mutex_lock(&wire->mutex);
    bool initialised = wire->initialised;
    rk__mutex_unlock(&wire->mutex);
    return initialised;
}

bool rk__session_serve(rk_proc *self) {
    atomic_store(&rk__session.serving, true);
    if (!has_peers())
        return true;
    int error = rk__session.under_mpi ? rk__mpi_serve() : rk__pe_sockets_serve();
    if (error)
        return cannot_serve(strerror(error));
    tell_initialised();
    for (rk_pe pe = 1; rk__session.self == 0 && pe < rk__session.count; pe++)
        if (!await_initialised(self, pe))
            return false;
    if (rk__session.self == 0)
        atomic_store(&rk__session.all_serve, true);
    return true;
}

/* Ending */

void rk__session_hear_finish(rk_pe from, int status) {
    if (from < rk__session.count)
        rk__session.stop(rk__session.self == 0 ? status : 0);
}

void rk__session_finish(int status) {
    atomic_store(&rk__session.finishing, true);
    if (rk__session.self > 0 && rk__session.self < rk__session.count)
        rk__routes_tell(0, RK_FRAME_FINISH, status, 0);
    rk__routes_tell_children(RK_FRAME_FINISH, status, 0);
    let_go();
}

void rk__session_note_end(rk_pe pe, int end) {
    bool launched = pe < rk__session.count, finishing = atomic_load(&rk__session.finishing);
    if ((end == 0 && !launched) || (finishing && (end == 0 || end == RK_END_UNKNOWN)))
        return;
    if (launched && finishing)
        atomic_store(&rk__session.peer_failed, true);
    rk_log_level level = launched ? RK_LOG_ERROR : RK_LOG_WARNING;
    const char *what = launched ? "PE" : "worker PE";
    if (end == RK_END_UNKNOWN)
        rk__logf(level, RK_NONE, "%s %d has ended", what, pe);
    else if (WIFEXITED(end))
        rk__logf(level, RK_NONE, "%s %d exited with status %d", what, pe, WEXITSTATUS(end));
    else
        rk__logf(level, RK_NONE, "%s %d was ended by signal %d (%s)", what, pe, WTERMSIG(end),
                 strsignal(WTERMSIG(end)));
}

void rk__session_die(void) {
    rk__telemetry_close_logs();
    kill(getpid(), SIGKILL);
}

void rk__session_abandon(rk_pe pe) {
    rk__logf(RK_LOG_ERROR, RK_NONE, "PE %d ends, as it cannot go on without PE %d",
             rk__session.self, pe);
    rk__last_words("");
    rk__telemetry_crash();
    _exit(EXIT_FAILURE); /* a launcher then ends the whole job */
}

int rk__session_close(int status, int64_t grace) {
    atomic_store(&rk__session.closed, true);
    int64_t patience = rk__later(rk__later(RK_SECONDS(EXIT_TIME_S).ns, grace), grace);
    int64_t deadline = rk__later(rk__os_now(), patience);
    rk__pe_sockets_serve(); /* shutdown may have come first; those not served are killed */
    rk__pe_sockets_stop(deadline);
    if (rk__session.under_mpi) /* it is for PE 0 to find a rank late, unless PE 0 is the one */
        rk__mpi_leave(rk__session.self == 0 ? deadline : rk__later(deadline, patience), status);
    return status == 0 && atomic_load(&rk__session.peer_failed) ? EXIT_FAILURE : status;
}

void rk__session_free(void) {
    rk__routes_close();
    rk__pe_sockets_free();
    rk__mpi_free();
    rk__workers_free();
    rk__session.is_program = false;
}
