/* faults.c: the mix of faults differs from seed to seed, as in Groce et al., "Swarm Testing"
 * (2012). With every kind on in every run, the frequent ones would keep a system from the states in
 * which the others do harm. */
#include "sim/faults.h"

#include <stdio.h>

#define UNSET (-1.0)
#define HOST_FAULTS                                                                                \
    (RK_TIMED_FAULTS | RK_SIM_FAULT_DISK_DELAY | RK_SIM_FAULT_DISK_ERROR | RK_SIM_FAULT_DISK_FULL)

_Static_assert(RK_SIM_FAULT_ALL == (1 << RK_FAULT_KINDS) - 1, "each kind has a rate");

/* The middling rate of each kind: in a second, over all hosts, for a timed one; otherwise the
 * chance at an opportunity. A seed takes a quarter of it, all of it, four times as much, or none.
 */
static const struct {
    unsigned fault;
    double rate;
} usual[] = {{RK_SIM_FAULT_CRASH, 0.5},        {RK_SIM_FAULT_PAUSE, 0.3},
             {RK_SIM_FAULT_SKEW, 0.2},         {RK_SIM_FAULT_PARTITION, 0.5},
             {RK_SIM_FAULT_DELAY, 0.01},       {RK_SIM_FAULT_LOSS, 0.005},
             {RK_SIM_FAULT_DUPLICATE, 0.02},   {RK_SIM_FAULT_RESET, 0.002},
             {RK_SIM_FAULT_SHORT, 0.05},       {RK_SIM_FAULT_LOOKUP, 0.02},
             {RK_SIM_FAULT_DISK_DELAY, 0.01},  {RK_SIM_FAULT_DISK_ERROR, 0.001},
             {RK_SIM_FAULT_DISK_FULL, 0.0005}, {RK_SIM_FAULT_RARE, 1}};

/* For each choice that rk__fault makes: its fault, and for a duration the longest. */
static const struct {
    unsigned fault;
    int64_t longest;
} choices[RK_CHOICE_KINDS] = {[RK_CHOICE_delay] = {RK_SIM_FAULT_DELAY, RK_SECOND},
                              [RK_CHOICE_loss] = {RK_SIM_FAULT_LOSS},
                              [RK_CHOICE_duplicate] = {RK_SIM_FAULT_DUPLICATE, RK_SECOND},
                              [RK_CHOICE_reset] = {RK_SIM_FAULT_RESET},
                              [RK_CHOICE_short_read] = {RK_SIM_FAULT_SHORT},
                              [RK_CHOICE_short_write] = {RK_SIM_FAULT_SHORT},
                              [RK_CHOICE_small_buffers] = {RK_SIM_FAULT_SHORT},
                              [RK_CHOICE_lookup_error] = {RK_SIM_FAULT_LOOKUP},
                              [RK_CHOICE_disk_delay] = {RK_SIM_FAULT_DISK_DELAY, RK_SECOND},
                              [RK_CHOICE_disk_error] = {RK_SIM_FAULT_DISK_ERROR},
                              [RK_CHOICE_disk_full] = {RK_SIM_FAULT_DISK_FULL, 2 * RK_SECOND}};

static struct {
    unsigned allowed;
    double drawn[RK_FAULT_KINDS];
    double forced[RK_FAULT_KINDS]; /* on every host, or UNSET; each host has such an array too */
    int64_t longest_outage;
    rk__table sites; /* by kind, host and peer */
} faults;

static unsigned index_of(unsigned fault) {
    return (unsigned)__builtin_ctz(fault);
}

void rk__faults_start(void) {
    static const double factors[] = {0, 0.25, 1, 4};
    static const int64_t longest[] = {100 * RK_MILLISECOND, RK_SECOND, 5 * RK_SECOND};
    uint64_t random = rk__sequence_of("mix", 0);
    for (size_t i = 0; i < RK_COUNT_OF(usual); i++)
        faults.drawn[index_of(usual[i].fault)] =
            usual[i].rate * factors[rk__next_below(&random, RK_COUNT_OF(factors))];
    faults.longest_outage = longest[rk__next_below(&random, RK_COUNT_OF(longest))];
    rk__faults_allow(0);
    rk__faults_allow(RK_SIM_FAULT_RARE);
}

void rk__faults_stop(void) {
    rk__table_clear(&faults.sites);
}

static void set_rates(double *rates, unsigned kinds, double rate) {
    for (; kinds; kinds &= kinds - 1)
        rates[index_of(kinds)] = rate;
}

void rk__faults_set_rate(rk__host *host, unsigned kinds, double rate) {
    set_rates(host ? host->rates : faults.forced, kinds, rate);
    for (size_t i = 0; !host && i < rk__host_count(); i++)
        set_rates(rk__host_at(i)->rates, kinds, UNSET);
}

void rk__faults_allow(unsigned kinds) {
    faults.allowed = kinds;
    if (kinds == 0)
        rk__faults_set_rate(NULL, RK_SIM_FAULT_ALL, UNSET);
}

void rk__faults_adopt(rk__host *host) {
    set_rates(host->rates, RK_SIM_FAULT_ALL, UNSET);
}

static double forced_rate(const rk__host *host, unsigned fault) {
    if (host && host->rates[index_of(fault)] >= 0)
        return host->rates[index_of(fault)];
    return host && host->options.spared && fault & HOST_FAULTS ? 0 : faults.forced[index_of(fault)];
}

bool rk__fault_is_forced(const rk__host *host, unsigned fault) {
    return forced_rate(host, fault) >= 0;
}

double rk__fault_rate(const rk__host *host, unsigned fault) {
    double forced = forced_rate(host, fault), drawn = faults.drawn[index_of(fault)];
    if (forced >= 0 || !(faults.allowed & fault))
        return forced > 0 ? forced : UNSET;
    return fault & RK_TIMED_FAULTS ? drawn / (double)(rk__host_count() - 1) : drawn;
}

/* A rate that the program has set for either end comes before the seed's. */
static double link_rate(const rk__host *host, const rk__host *peer, unsigned fault) {
    double near = rk__fault_rate(host, fault), far = rk__fault_rate(peer, fault);
    if (rk__fault_is_forced(host, fault) != rk__fault_is_forced(peer, fault))
        return rk__fault_is_forced(host, fault) ? near : far;
    return near > far ? near : far;
}

rk__site *rk__fault_site(rk__choice_kind kind, const rk__host *host, const rk__host *peer) {
    uint64_t key = ((uint64_t)kind + 1) << 32 | host->index << 16 | (peer ? peer->index + 1 : 0);
    rk__entry *entry = rk__table_insert(&faults.sites, key);
    RK_REQUIRE(entry);
    if (!entry->value) {
        char subject[2 * RK_LONGEST_HOST_NAME + 2];
        (void)snprintf(subject, sizeof subject, "%s%s%s", host->name, peer ? ">" : "",
                       peer ? peer->name : "");
        entry->value = (uintptr_t)rk__site_of(kind, subject);
    }
    return (rk__site *)entry->value;
}

/* A duration of one significant digit, from `shortest`, which is a power of ten, to `longest`. */
static uint64_t draw_duration(uint64_t *random, int64_t shortest, int64_t longest) {
    uint64_t decades = 0, unit = (uint64_t)shortest;
    for (int64_t reached = shortest; reached < longest; reached *= 10)
        decades++;
    for (uint64_t decade = rk__next_below(random, decades); decade > 0; decade--)
        unit *= 10;
    return unit * (1 + rk__next_below(random, rk__min(9, (uint64_t)longest / unit)));
}

uint64_t rk__draw_outage(uint64_t *random) {
    return draw_duration(random,
                         faults.longest_outage / 100 >= 10 * RK_MILLISECOND ? 10 * RK_MILLISECOND
                                                                            : RK_MILLISECOND,
                         faults.longest_outage);
}

uint64_t rk__fault_choose(rk__site *site, double chance, uint64_t drawn) {
    return chance >= 1 ? drawn : rk__choose(site, drawn);
}

uint64_t rk__fault(rk__choice_kind kind, const rk__host *host, const rk__host *peer,
                   uint64_t most) {
    unsigned fault = choices[kind].fault;
    int64_t longest = choices[kind].longest;
    double rate = peer ? link_rate(host, peer, fault) : rk__fault_rate(host, fault);
    if (rate < 0 || (!longest && most == 0))
        return 0;
    rk__site *site = rk__fault_site(kind, host, peer);
    uint64_t drawn = 0;
    if (rk__next_fraction(&site->random) < rate)
        drawn = longest ? draw_duration(&site->random, RK_MILLISECOND, longest)
                        : 1 + rk__next_below(&site->random, most);
    uint64_t value = rk__fault_choose(site, rate, drawn);
    if (value)
        rk__host_note(rk__choice_name(kind), host, peer, longest ? (int64_t)value : 0);
    return longest ? value : rk__min(value, most);
}
