/* script.c: the calls with which a test starts hosts and injects faults. */
#include "process/lifecycle/exit.h"
#include "process/lifecycle/spawn.h"
#include "process/wait.h"
#include "sim/faults.h"
#include "sim/net/link.h"
#include "sim/outages.h"
#include "term/core/check.h"
#include "term/core/options.h"

#include <arpa/inet.h>
#include <string.h>

static void check_caller(const char *function, rk_proc *self) {
    if (!rk__is_seeded)
        rk__fail("badarg", "%s: the run has no seed; set ROOKERY_SEED or rk_options.seed",
                 function);
    if (rk__task_of(self)->has_thread)
        rk__fail("badarg", "%s: called by an attached thread, which is outside the simulation",
                 function);
}

/* The tester is found too. */
static rk__host *find(const char *function, rk_proc *self, const char *name) {
    check_caller(function, self);
    rk__check_pointer(function, name, "the name of a host");
    rk__host *host = rk__host_named(name, strlen(name));
    if (!host)
        rk__fail("badarg", "%s: there is no host \"%.80s\"", function, name);
    return host;
}

static rk__host *find_machine(const char *function, rk_proc *self, const char *name) {
    rk__host *host = find(function, self, name);
    if (host->index == 0)
        rk__fail("badarg", "%s: \"tester\" has only a network", function);
    return host;
}

static RK_NORETURN void cannot_spawn(const char *function) {
    rk__fail("system_limit", "%s: no more processes can be started", function);
}

/* Hosts */

static void check_new_name(const char *name) {
    rk__check_pointer("rk_sim_start", name, "a name");
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (length == 0 || length > RK_LONGEST_HOST_NAME || name[length])
        rk__fail("badarg",
                 "rk_sim_start: expected up to %d letters, digits, dots, dashes and underscores as "
                 "the name, got \"%.80s\"",
                 RK_LONGEST_HOST_NAME, name);
    if (rk__host_named(name, length) || !strcmp(name, "tester") || !strcmp(name, "localhost"))
        rk__fail("badarg", "rk_sim_start: there is already a host \"%s\"", name);
    if (rk__host_count() == RK_MOST_HOSTS)
        rk__fail("system_limit", "rk_sim_start: there are already %u hosts", RK_MOST_HOSTS - 1);
}

static uint32_t new_address(const char *text) {
    struct in_addr parsed = {0};
    if (!text)
        return 0;
    uint32_t address = inet_pton(AF_INET, text, &parsed) == 1 ? ntohl(parsed.s_addr) : 0;
    if (address >> 24 == 0 || rk__is_loopback(address) || address >= 0xE0000000U)
        rk__fail("badarg", "rk_sim_host_options: expected a host's IPv4 address, got \"%.80s\"",
                 text);
    if (rk__host_with_address(address))
        rk__fail("badarg", "rk_sim_host_options: %s has the address %s already",
                 rk__host_with_address(address)->name, text);
    return address;
}

rk_term rk_sim_start(rk_proc *self, const char *name, rk_proc_fn *fn, rk_term arg,
                     const rk_sim_host_options *options) {
    check_caller(__func__, self);
    RK_CHECK_RESERVED(rk_sim_host_options, options);
    if (!fn)
        rk__fail("badarg", "rk_sim_start: expected a function, got a null pointer");
    rk_sim_host_options settled = options ? *options : (rk_sim_host_options){0};
    rk__yield_point(self, RK_COST_SPAWN);
    check_new_name(name);
    uint32_t address = new_address(settled.address);
    rk__message *argument = rk__is_none(arg) ? NULL : rk__message_pack(arg);
    if (!argument && !rk__is_none(arg))
        rk__fail_allocation(self);
    rk__host *host = rk__host_new(name, address, &settled, fn, argument);
    if (host->index == 1)
        rk__faults_adopt(rk__host_at(0));
    rk__faults_adopt(host);
    rk__outages_reschedule();
    rk_term pid = rk__host_boot(host);
    if (rk__is_none(pid))
        cannot_spawn(__func__);
    return pid;
}

rk_term rk_sim_spawn(rk_proc *self, const char *host, rk_proc_fn *fn, rk_term arg) {
    const rk__host *found = find_machine(__func__, self, host);
    if (!fn)
        rk__fail("badarg", "rk_sim_spawn: expected a function, got a null pointer");
    rk__yield_point(self, RK_COST_SPAWN);
    if (!found->is_up)
        return RK_NONE;
    rk_proc *proc = rk__create_in_life(found->life, fn, arg);
    if (!proc)
        cannot_spawn(__func__);
    rk__task_wake(rk__task_of(proc));
    return rk__pid_of(proc);
}

/* The crashed processes go first, so they have ended when the caller next runs. */
static void outlast_crash(rk_proc *self) {
    if (rk__has_crashed(self) && !self->exiting)
        rk__exit_killed(self);
    rk__yield_point(self, 0);
}

void rk_sim_crash(rk_proc *self, const char *host) {
    rk__host_crash(find_machine(__func__, self, host));
    outlast_crash(self);
}

rk_term rk_sim_restart(rk_proc *self, const char *host) {
    rk__host *found = find_machine(__func__, self, host);
    if (found->is_running)
        rk__host_crash(found);
    rk_term pid = rk__host_boot(found);
    if (rk__is_none(pid))
        cannot_spawn(__func__);
    outlast_crash(self);
    return pid;
}

void rk_sim_pause(rk_proc *self, const char *host) {
    rk__host_pause(find_machine(__func__, self, host), RK_PAUSED_BY_SCRIPT);
    rk__yield_point(self, 0);
}

void rk_sim_resume(rk_proc *self, const char *host) {
    rk__host_resume(find_machine(__func__, self, host), RK_PAUSED_BY_SCRIPT);
    rk__yield_point(self, 0);
}

static int64_t finite_duration(const char *what, rk_time time) {
    rk__check_duration(what, time);
    if (time.ns < 0 || time.ns > RK_NEVER / 4)
        rk__fail("badarg", "%s must be from zero to some years", what);
    return time.ns;
}

void rk_sim_skew(rk_proc *self, const char *host, rk_time jump, double rate) {
    rk__host *found = find_machine(__func__, self, host);
    int64_t ns = finite_duration("rk_sim_skew: the jump", jump);
    if (!(rate >= 0.01 && rate <= 100))
        rk__fail("badarg", "rk_sim_skew: expected a rate from 0.01 to 100, got %g", rate);
    rk__host_skew(found, ns, (int64_t)(rate * RK_TRUE_RATE + 0.5));
    found->outage.is_skewed = false;
}

/* The network */

typedef void link_change(rk__sim_link *link, int64_t value);

/* The index of the first host that a null name stands for. */
enum {
    WITH_TESTER = 0,
    WITHOUT_TESTER = 1
};

/* Changes every link from one of `from` to one of `to`. */
static void change_links(const char *function, rk_proc *self, const char *from, const char *to,
                         size_t first, link_change *change, int64_t value) {
    check_caller(function, self);
    size_t first_from = from ? find(function, self, from)->index : first;
    size_t first_to = to ? find(function, self, to)->index : first;
    for (size_t a = first_from; a < (from ? first_from + 1 : rk__host_count()); a++)
        for (size_t b = first_to; b < (to ? first_to + 1 : rk__host_count()); b++)
            if (a != b)
                change(rk__sim_link_between(rk__host_at(a), rk__host_at(b)), value);
}

static void set_blocked(rk__sim_link *link, int64_t blocked) {
    rk__sim_link_block(link, (int)blocked - link->is_blocked_by_script);
    link->is_blocked_by_script = blocked;
}

static void set_latency(rk__sim_link *link, int64_t latency) {
    link->latency = latency;
    link->last_arrival = 0;
}

void rk_sim_block(rk_proc *self, const char *from, const char *to) {
    change_links(__func__, self, from, to, WITHOUT_TESTER, set_blocked, true);
}

void rk_sim_partition(rk_proc *self, const char *a, const char *b) {
    change_links(__func__, self, a, b, WITHOUT_TESTER, set_blocked, true);
    change_links(__func__, self, b, a, WITHOUT_TESTER, set_blocked, true);
}

void rk_sim_heal(rk_proc *self, const char *a, const char *b) {
    change_links(__func__, self, a, b, WITH_TESTER, set_blocked, false);
    change_links(__func__, self, b, a, WITH_TESTER, set_blocked, false);
}

void rk_sim_set_latency(rk_proc *self, const char *a, const char *b, rk_time latency) {
    int64_t ns = finite_duration("rk_sim_set_latency: the latency", latency);
    change_links(__func__, self, a, b, WITHOUT_TESTER, set_latency, ns);
    change_links(__func__, self, b, a, WITHOUT_TESTER, set_latency, ns);
}

/* Faults from the seed */

static void check_kinds(const char *function, rk_proc *self, unsigned kinds) {
    check_caller(function, self);
    if (kinds > RK_SIM_FAULT_ALL)
        rk__fail("badarg", "%s: expected bits of RK_SIM_FAULT_ALL, got %#x", function, kinds);
}

void rk_sim_set_faults(rk_proc *self, unsigned kinds) {
    check_kinds(__func__, self, kinds);
    rk__faults_allow(kinds);
    rk__outages_end();
    rk__outages_reschedule();
}

void rk_sim_set_rate(rk_proc *self, const char *host, unsigned kinds, double rate) {
    check_kinds(__func__, self, kinds);
    bool is_chance = kinds & ~(unsigned)RK_TIMED_FAULTS;
    if (is_chance && kinds & RK_TIMED_FAULTS)
        rk__fail("badarg", "rk_sim_set_rate: crashes, pauses, skews and partitions have a rate in "
                           "a second, and the other kinds a chance; set them in two calls");
    int most = is_chance ? 1 : 1000;
    if (!(rate >= 0 && rate <= most))
        rk__fail("badarg", "rk_sim_set_rate: expected a rate from 0 to %d, got %g", most, rate);
    rk__faults_set_rate(host ? find(__func__, self, host) : NULL, kinds, rate);
    rk__outages_reschedule();
}
