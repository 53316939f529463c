/* host.c: see host.h. */
#include "sim/host.h"

#include "behaviour/server.h"
#include "process/lifecycle/cleanup.h"
#include "process/lifecycle/exit.h"
#include "process/lifecycle/spawn.h"
#include "process/log/log.h"
#include "process/timer/timers.h"
#include "process/wait.h"
#include "rookery/term.h"
#include "rookery/text.h"
#include "sim/disk/calls.h"
#include "sim/net/socket.h"
#include "telemetry/emit.h"

#include <string.h>

#define TESTER_ADDRESS 0x0A000001U /* 10.0.0.1 */
#define RESPAWN_NS (100 * RK_MILLISECOND)

__extension__ typedef __int128 wide;

/* Watches one life's first process. */
typedef struct {
    rk__attachment attachment;
    rk__host *host;
} program_watch;

static struct {
    rk__host *all[RK_MOST_HOSTS];
    size_t count;
    rk__table by_name, by_address; /* a name's key is its atom */
    uint32_t next_address;
    _Atomic bool *is_stopping;
    void (*fail)(void);
} hosts;

/* The host whose timers are firing. Other threads ask for the time too, and must not see it. */
static _Thread_local const rk__host *firing;

size_t rk__host_count(void) {
    return hosts.count;
}

rk__host *rk__host_at(size_t index) {
    return hosts.all[index];
}

rk__host *rk__host_named(const char *name, size_t length) {
    rk_term atom = rk_existing_atom(name, length);
    return rk__is_none(atom) ? NULL : (rk__host *)rk__table_value(&hosts.by_name, atom.bits);
}

rk__host *rk__host_with_address(uint32_t address) {
    return address ? (rk__host *)rk__table_value(&hosts.by_address, address) : NULL;
}

void rk__host_note(const char *fault, const rk__host *host, const rk__host *peer,
                   int64_t duration) {
    RK_EMIT(runtime_fault, rk__intern(fault), rk__intern(host->name),
            rk__intern(peer ? peer->name : NULL), duration);
    rk__logf(RK_LOG_DEBUG, RK_NONE, "%.6fs %s %s%s%s",
             (double)(rk__seeded_now() - RK_SEEDED_START) / RK_SECOND, fault, host->name,
             peer ? ">" : "", peer ? peer->name : "");
}

/* The clock */

static int64_t saturated(wide time) {
    return time < RK_NEVER ? (int64_t)time : RK_NEVER;
}

static int64_t local_time(const rk__host *host, int64_t now) {
    if (host->rate == RK_TRUE_RATE)
        return rk__later(host->local_base, now - host->true_base);
    return saturated(host->local_base + (wide)(now - host->true_base) * host->rate / RK_TRUE_RATE);
}

/* The first true time at which the host's clock reads `local`. */
static int64_t true_time(const rk__host *host, int64_t local) {
    wide ahead = local > host->local_base ? local - host->local_base : 0;
    return saturated(host->true_base + (ahead * RK_TRUE_RATE + host->rate - 1) / host->rate);
}

static rk__host *running_host(void) {
    uint32_t life = rk__running_life();
    return life ? hosts.all[life % RK_MOST_HOSTS] : NULL;
}

int64_t rk__host_local_time(int64_t now) {
    const rk__host *host = firing ? firing : running_host();
    return host ? local_time(host, now) : now;
}

static bool has_timers(rk__host *host) {
    return !host->pauses && rk__wheel_due(&host->wheel) <= RK_NEVER / 2;
}

bool rk__hosts_have_timers(void) {
    for (size_t i = 0; i < hosts.count; i++)
        if (has_timers(hosts.all[i]))
            return true;
    return false;
}

static void follow_wheel(rk__host *host) {
    if (!has_timers(host)) {
        rk__sim_event_cancel(&host->wheel_due);
        return;
    }
    int64_t due = true_time(host, rk__wheel_due(&host->wheel)), next = rk__seeded_now() + 1;
    rk__sim_event_set(&host->wheel_due, due > next ? due : next);
}

static void fire_timers(rk__sim_event *event) {
    rk__host *host = RK_CONTAINER_OF(event, rk__host, wheel_due);
    firing = host;
    rk__wheel_advance(&host->wheel, local_time(host, rk__seeded_now()));
    firing = NULL;
    follow_wheel(host);
}

bool rk__host_set_timer(rk__timer *timer, int64_t deadline) {
    rk__host *host = running_host();
    if (host && rk__wheel_add(&host->wheel, timer, deadline))
        follow_wheel(host);
    return host != NULL;
}

void rk__host_skew(rk__host *host, int64_t jump, int64_t rate) {
    int64_t now = rk__seeded_now();
    host->local_base = rk__later(local_time(host, now), jump);
    host->true_base = now;
    host->rate = rate;
    follow_wheel(host);
    rk__host_note("skew", host, NULL, jump);
}

rk_status rk__host_wait(rk_proc *self, int64_t time, int64_t deadline) {
    while (rk__seeded_now() < time) {
        int64_t until = local_time(rk__host_of_process(self), time);
        until =
            until <= rk_now() ? rk_now() + 1 : until; /* a slow clock reads the same for a while */
        until = deadline < until ? deadline : until;
        if (!rk__can_wait(self, until))
            return RK_OK;
        self->awaited = NULL;
        rk_status status = rk__wait(self, until, false, RK_BLOCK_IO);
        if (status == RK_CANCELLED || (status == RK_TIMEOUT && until == deadline))
            return status;
    }
    return RK_OK;
}

/* Pauses */

rk__standing rk__host_standing(rk__task *task) {
    rk_proc *proc = rk__proc_of(task);
    if (rk__life_of(proc) == 0)
        return RK_TAKES_TURNS;
    if (rk__has_crashed(proc))
        return RK_GOES_FIRST;
    return rk__host_of_process(proc)->pauses ? RK_IS_HELD : RK_TAKES_TURNS;
}

static void set_pauses(rk__host *host, unsigned pauses) {
    bool changes = !pauses != !host->pauses;
    host->pauses = pauses;
    if (!changes)
        return;
    rk__host_note(pauses ? "pause" : "resume", host, NULL, 0);
    follow_wheel(host);
    rk__seeded_review();
    if (!pauses)
        rk__sim_sockets_resume(host);
}

void rk__host_pause(rk__host *host, unsigned cause) {
    if (host->is_up)
        set_pauses(host, host->pauses | cause);
}

void rk__host_resume(rk__host *host, unsigned cause) {
    set_pauses(host, host->pauses & ~cause);
}

bool rk__hosts_resume_all(void) {
    bool any = false;
    for (size_t i = 0; i < hosts.count; i++) {
        any |= hosts.all[i]->pauses != 0;
        set_pauses(hosts.all[i], 0);
    }
    return any;
}

/* The program */

/* Kills every process of the host and cancels its timers, and so ends its present life. */
static void end_life(rk__host *host, bool crashes) {
    for (rk_term pid = RK_NONE; !rk__is_none(pid = rk__next_pid(pid));) {
        uint64_t state;
        rk_proc *proc = rk__lock_pid(pid, &state);
        if (!proc)
            continue;
        if (rk__life_of(proc) % RK_MOST_HOSTS != host->index) {
            rk__unlock(proc, state);
            continue;
        }
        if (crashes) {
            rk__extras_if_any(proc)->has_crashed = true;
            proc->unwinds = false;
        }
        rk__kill_locked(proc, state, crashes ? rk__message_pack(RK_ATOM(noconnection)) : NULL);
    }
    rk__timers_cancel_all(&host->wheel);
    host->life += RK_MOST_HOSTS;
    host->is_running = false;
}

static void program_ended(rk_proc *self, rk__attachment *attachment, rk_term reason) {
    program_watch *watch = RK_CONTAINER_OF(attachment, program_watch, attachment);
    rk__host *host = watch->host;
    free(watch);
    if (rk__life_of(self) != host->life || atomic_load(hosts.is_stopping))
        return;
    if (!rk__is_orderly(reason) && !rk__same(reason, RK_ATOM(killed))) {
        char text[512];
        rk_format(text, sizeof text, reason);
        rk__journal_failure(reason);
        rk__logf(RK_LOG_ERROR, rk__pid_of(self), "the host's program ended with %s", text);
        hosts.fail();
    }
    end_life(host, false);
    if (host->options.respawn)
        rk__sim_event_after(&host->boot, RESPAWN_NS);
}

rk_term rk__host_boot(rk__host *host) {
    rk__sim_event_cancel(&host->boot);
    if (!host->is_up)
        rk__host_note("restart", host, NULL, 0);
    host->is_up = true;
    host->outage.is_down = false;
    rk_term argument = host->argument ? host->argument->term : RK_NONE;
    rk_proc *proc = rk__create_in_life(host->life, host->program, argument);
    if (!proc)
        return RK_NONE;
    program_watch *watch = rk__sim_alloc(sizeof *watch);
    *watch = (program_watch){{.end = program_ended}, host};
    RK_REQUIRE(rk__attach_to(rk__pid_of(proc), &watch->attachment) == RK_OK); /* it has extras */
    host->is_running = true;
    rk__task_wake(rk__task_of(proc));
    return rk__pid_of(proc);
}

static void boot_by_itself(rk__sim_event *event) {
    rk__host *host = RK_CONTAINER_OF(event, rk__host, boot);
    if (atomic_load(hosts.is_stopping) || !rk__is_none(rk__host_boot(host)))
        return;
    rk__logf(RK_LOG_ERROR, RK_NONE, "cannot restart the host %s: no process can be started",
             host->name);
    hosts.fail();
}

void rk__host_crash(rk__host *host) {
    rk__sim_event_cancel(&host->boot);
    rk__sim_event_cancel(&host->outage.crash);
    host->outage.is_down = false;
    if (!host->is_up)
        return;
    rk__sim_sockets_drop(host);
    set_pauses(host, 0);
    rk__host_note("crash", host, NULL, 0);
    host->is_up = false;
    rk__sim_files_crash(host);
    end_life(host, true);
    rk__seeded_review();
}

/* The list of hosts */

static rk__host *add(const char *name, uint32_t address) {
    rk_term atom = rk_atom(name);
    rk__host *host = rk__sim_alloc(sizeof *host);
    host->name = rk_atom_name(atom);
    host->life = host->index = (uint32_t)hosts.count;
    host->address = address;
    host->is_up = true;
    host->rate = RK_TRUE_RATE;
    host->boot.fire = boot_by_itself;
    host->wheel_due.fire = fire_timers;
    rk__wheel_init(&host->wheel);
    RK_REQUIRE(rk__table_set(&hosts.by_name, atom.bits, (uintptr_t)host) &&
               rk__table_set(&hosts.by_address, address, (uintptr_t)host));
    rk__name_host(host->index, host->name);
    return hosts.all[hosts.count++] = host;
}

rk__host *rk__host_new(const char *name, uint32_t address, const rk_sim_host_options *options,
                       rk_proc_fn *program, rk__message *argument) {
    if (hosts.count == 0)
        add("tester", TESTER_ADDRESS + (address == TESTER_ADDRESS))->options.spared = true;
    while (!address || rk__host_with_address(address))
        address = hosts.next_address++;
    rk__host *host = add(name, address);
    host->options = *options;
    host->options.address = NULL;
    host->program = program;
    host->argument = argument;
    return host;
}

void rk__hosts_start(_Atomic bool *is_stopping, void (*fail)(void)) {
    hosts.next_address = TESTER_ADDRESS + 1;
    hosts.is_stopping = is_stopping;
    hosts.fail = fail;
}

void rk__hosts_stop(void) {
    for (size_t i = 0; i < hosts.count; i++) {
        rk__host *host = hosts.all[i];
        rk__sim_sockets_drop(host);
        rk__sim_files_drop(host);
        rk__sim_event_cancel(&host->boot);
        rk__sim_event_cancel(&host->wheel_due);
        rk__message_free(host->argument);
        free(host);
        hosts.all[i] = NULL;
    }
    hosts.count = 0;
    rk__table_clear(&hosts.by_name);
    rk__table_clear(&hosts.by_address);
    rk__forget_hosts();
}
