/* faults.h: how often each kind of fault strikes in this run, and whether one strikes now. */
#ifndef RK_SIM_FAULTS_H
#define RK_SIM_FAULTS_H

#include "sim/host.h"

#define RK_TIMED_FAULTS                                                                            \
    (RK_SIM_FAULT_CRASH | RK_SIM_FAULT_PAUSE | RK_SIM_FAULT_SKEW | RK_SIM_FAULT_PARTITION)

/* Draws this run's mix of faults. */
void rk__faults_start(void);
void rk__faults_stop(void);

/* As rk_sim_set_faults and rk_sim_set_rate, but faults that are under way go on. */
void rk__faults_allow(unsigned kinds);
void rk__faults_set_rate(rk__host *host, unsigned kinds, double rate);

/* Has a new host follow the rates that hold for every host. */
void rk__faults_adopt(rk__host *host);

/* The rate of `fault`, which is one bit, on `host`. It is negative if the program does not allow
 * the fault, and zero if the program does but the seed leaves it out. A plan can bring about the
 * faults that are allowed. `host` is null for a process that is on none. */
double rk__fault_rate(const rk__host *host, unsigned fault);

/* Whether the rate of `fault` on `host` is the program's, and not the seed's. */
bool rk__fault_is_forced(const rk__host *host, unsigned fault);

/* The site for choices about `host`, or about the link from it to `peer`. */
rk__site *rk__fault_site(rk__choice_kind kind, const rk__host *host, const rk__host *peer);

/* As rk__choose, for a fault that has `chance`. One that is certain is the script's doing and no
 * choice, so a plan neither lists it nor can take it away. */
uint64_t rk__fault_choose(rk__site *site, double chance, uint64_t drawn);

/* An opportunity for a fault on `host`, or on its link to `peer`. Returns zero, or the fault's
 * value: a duration, a count of at most `most`, or 1. */
uint64_t rk__fault(rk__choice_kind kind, const rk__host *host, const rk__host *peer, uint64_t most);

/* How long an outage lasts. Short and long ones are equally likely, on a logarithmic scale. */
uint64_t rk__draw_outage(uint64_t *random);

#endif
