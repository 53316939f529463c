/* host.h: a simulated machine: its program, its power, its pauses and its clock. */
#ifndef RK_SIM_HOST_H
#define RK_SIM_HOST_H

#include "process/host.h"
#include "rookery/sim.h"
#include "sched/choices.h"
#include "sched/wheel.h"
#include "sim/events.h"

#define RK_LONGEST_HOST_NAME 63
#define RK_FAULT_KINDS 14 /* the bits of RK_SIM_FAULT_ALL */
#define RK_TRUE_RATE 1000000

/* Why a host is paused. */
enum {
    RK_PAUSED_BY_SCRIPT = 1,
    RK_PAUSED_BY_SEED = 2
};

/* Host 0 is the tester, which stands for the processes outside every host. It has only a network.
 */
typedef struct rk__host {
    const char *name;
    uint32_t index;
    uint32_t address; /* IPv4, in the host's byte order */
    rk_sim_host_options options;
    rk_proc_fn *program;
    rk__message *argument; /* null for RK_NONE */

    uint32_t life; /* the present one, or the next if the program is not running */
    bool is_up, is_running;
    unsigned pauses;
    rk__sim_event boot; /* set while the host is to start its program by itself */

    /* Its clock read `local_base` at `true_base`, and since then has run at `rate`. Its timers are
     * in its own time, so they follow a change of rate. */
    int64_t true_base, local_base, rate;
    rk__wheel wheel;
    rk__sim_event wheel_due;

    uint64_t random; /* see marks.c */
    int64_t random_from;

    double rates[RK_FAULT_KINDS]; /* see faults.c */

    struct { /* see outages.c */
        rk__sim_event crash, resume;
        int64_t downtime;
        uint64_t chances;
        bool is_down, is_skewed;
    } outage;

    struct { /* see net/socket.c */
        rk__list sockets;
        rk__table ports;
        uint32_t next_port;
    } net;

    struct rk__volume *volume; /* see disk/volume.c; null until it is used */
} rk__host;

void rk__hosts_start(_Atomic bool *is_stopping, void (*fail)(void));
void rk__hosts_stop(void);

/* Adds a host that is up, and runs no program yet. The name and the address are free, and there is
 * room. With no `address` it gets the next free one. Takes over `argument`. */
rk__host *rk__host_new(const char *name, uint32_t address, const rk_sim_host_options *options,
                       rk_proc_fn *program, rk__message *argument);

/* The tester counts too. It is made along with the first host. */
size_t rk__host_count(void);
rk__host *rk__host_at(size_t index);

/* Each gives null if there is no such host. */
rk__host *rk__host_named(const char *name, size_t length);
rk__host *rk__host_with_address(uint32_t address);

static inline rk__host *rk__host_of_process(rk_proc *proc) {
    return rk__host_at(rk__life_of(proc) % RK_MOST_HOSTS);
}

/* Starts the program of a host that is not running it, and returns its pid; or RK_NONE if no
 * process can be started. */
rk_term rk__host_boot(rk__host *host);

/* Crashes a host, if it is up. It stays down, even if it was about to boot. */
void rk__host_crash(rk__host *host);

void rk__host_pause(rk__host *host, unsigned cause);
void rk__host_resume(rk__host *host, unsigned cause);

/* Returns whether any was paused. */
bool rk__hosts_resume_all(void);

/* `rate` is in millionths. */
void rk__host_skew(rk__host *host, int64_t jump, int64_t rate);

bool rk__hosts_have_timers(void);

/* Has `self` wait until `time` on the true clock, or until `deadline` on its own. Returns RK_OK,
 * RK_TIMEOUT or RK_CANCELLED. Where it may not wait, it returns RK_OK at once. */
rk_status rk__host_wait(rk_proc *self, int64_t time, int64_t deadline);

/* Records a fault, or its end, in the telemetry and the debug log. `peer` may be null. */
void rk__host_note(const char *fault, const rk__host *host, const rk__host *peer, int64_t duration);

/* Hooks of the scheduler. */
rk__standing rk__host_standing(rk__task *task);
int64_t rk__host_local_time(int64_t now);
bool rk__host_set_timer(rk__timer *timer, int64_t deadline);

#endif
