/* sim.c: starting and stopping the simulator's parts, and what the scheduler asks of them. */
#include "sim/sim.h"

#include "sim/disk/calls.h"
#include "sim/faults.h"
#include "sim/marks.h"
#include "sim/net/socket.h"
#include "sim/outages.h"

/* Longer than any timer of TCP's, keep-alive included. */
#define QUIET_NS (3 * 3600 * RK_SECOND)

static int64_t last_step;

/* Probes of a full window, and faults, can go on for ever without waking a process. If nothing else
 * is left, the run is in a deadlock, and must be seen to be. */
static int64_t next_event(bool has_timers) {
    int64_t next = atomic_load(&rk__processes.closing) ? RK_NEVER : rk__next_event();
    return next - last_step <= QUIET_NS || has_timers || rk__hosts_have_timers() ? next : RK_NEVER;
}

bool rk__sim_before_step(bool idle) {
    if (!idle)
        last_step = rk__seeded_now();
    /* At the end of the run, the processes of paused hosts have to end as well. */
    return idle && atomic_load(&rk__processes.closing) && rk__hosts_resume_all();
}

void rk__sim_start(rk__seeded_hooks *hooks, _Atomic bool *is_stopping, void (*fail)(void)) {
    last_step = RK_SEEDED_START;
    rk__hosts_start(is_stopping, fail);
    rk__faults_start();
    rk__outages_start();
    rk__simulated_network = &rk__sim_network;
    rk__simulated_disk = &rk__sim_disk;
    hooks->next_event = next_event;
    hooks->run_events = rk__run_events;
    hooks->standing_of = rk__host_standing;
    hooks->local_time = rk__host_local_time;
    hooks->set_timer = rk__host_set_timer;
}

void rk__sim_stop(void) {
    rk__outages_stop();
    rk__hosts_stop();
    rk__sim_sockets_stop();
    rk__sim_files_stop();
    rk__sim_links_stop();
    rk__faults_stop();
    rk__marks_stop();
    rk__events_stop();
}
