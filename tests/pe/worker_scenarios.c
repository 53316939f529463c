/* What the loss of a PE does to links, monitors, calls and ports. */
#include "pe/scenario.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static rk_pe new_worker(rk_proc *self) {
    rk_pe worker;
    check_ok(rk_worker_start(self, NULL, &worker));
    return worker;
}

static void check_lost(rk_proc *self, rk_term placeholder, rk_pe pe) {
    check_status(end_of(self, placeholder), RK_NOCONNECTION);
    check(rk_match(self, rk_reason(self), "{pe_down, %, killed}", pe));
}

static rk_term watch_for_me(rk_proc *self, rk_term arg) {
    rk_term parent, pid;
    check(rk_match(self, arg, "{%, %}", &parent, &pid));
    rk_term monitor = rk_monitor(self, pid);
    rk_send(self, parent, echoed(self, pid, rk_atom("watching")));
    return down_reason(self, monitor);
}
RK_REGISTER(watch_for_me);

static void a_lost_pe_fires_links_and_monitors_everywhere(rk_proc *self) {
    rk_pe worker = new_worker(self);
    rk_term pids[20], monitors[20], reply;
    rk_trap_exits(self, true);
    for (int i = 0; i < 20; i++) {
        rk_spawn_options options = {.link = true, .monitor = &monitors[i]};
        options.name = i == 0 ? rk_atom("first") : RK_NONE;
        check_ok(rk_try_spawn_on(self, worker, echo, RK_NONE, &options, &pids[i]));
    }
    rk_term by_name = rk_monitor(self, rk_make(self, "{first, %}", rk_pe_node(worker)));
    rk_term elsewhere =
        rk_compute(self, far(1), watch_for_me, rk_tuple2(self, rk_self(self), pids[0]));
    check_term(self, next_message(self), "watching");

    check(rk_worker_kill(self, worker));
    for (int i = 0; i < 20; i++) {
        check(rk_expect(self, PATIENCE, "{'EXIT', %, noconnection}", pids[i]));
        check_term(self, down_reason(self, monitors[i]), "noconnection");
    }
    check_term(self, down_reason(self, by_name), "noconnection");
    check_term(self, value_of(self, elsewhere), "noconnection");
    check_term(self, rk_pe_exit_reason(self, worker), "killed");

    rk_send(self, pids[0], RK_NIL);
    check_term(self, down_reason(self, rk_monitor(self, pids[0])), "noconnection");
    check_status(rk_call(self, pids[0], RK_NIL, PATIENCE, &reply), RK_NOCONNECTION);
    check_status(rk_try_spawn_on(self, worker, echo, RK_NONE, NULL, NULL), RK_NOCONNECTION);
    check(rk_is_none(rk_receive(self, RK_NO_WAIT)));
}

static rk_term keep_here(rk_proc *self, rk_term value) {
    return rk_remote_data(self, value);
}
RK_REGISTER(keep_here);

static void a_lost_pe_fails_what_it_was_to_write(rk_proc *self) {
    rk_pe worker = new_worker(self);
    rk_term pid, channel;
    rk_term stream = rk_produce(self, worker, count_up, RK_NONE);
    rk_term pending = rk_produce(self, worker, idle, rk_self(self));
    rk_term data = value_of(self, rk_compute(self, worker, keep_here, RK_NIL));
    rk_term given = rk_placeholder(self, &channel);
    rk_spawn_on(self, worker, echo, channel);
    rk_term entrusted = rk_placeholder(self, &channel);
    watch_started(self, &pid);
    rk_entrust(self, entrusted, pid);
    rk_term relayed = rk_compute(self, far(1), await_it, pending);
    next_of(self, stream);

    check(rk_worker_kill(self, worker));
    check_lost(self, stream, worker);
    check_lost(self, pending, worker);
    check_lost(self, data, worker);
    check_lost(self, given, worker);
    check_lost(self, entrusted, worker);
    check_lost(self, rk_compute(self, worker, which_pe, RK_NONE), worker);
    check_status(end_of(self, relayed), RK_EXITED);
    check(rk_match(self, rk_reason(self), "{pe_down, %, killed}", worker));
}

static rk_term start_and_await(rk_proc *self, rk_term parent) {
    return await_it(self, rk_produce(self, far(1), idle, parent));
}
RK_REGISTER(start_and_await);

static void a_lost_pe_stops_the_work_that_it_wanted(rk_proc *self) {
    rk_pe worker = new_worker(self);
    rk_term results[2], monitors[2], pids[2];
    results[0] = rk_compute(self, worker, start_and_await, rk_self(self));
    monitors[0] = watch_started(self, &pids[0]);
    rk_term exported = rk_produce(self, far(1), idle, rk_self(self));
    monitors[1] = watch_started(self, &pids[1]);
    results[1] = rk_compute(self, worker, await_it, exported);
    rk_placeholder_close(self, exported);
    for (int i = 0; i < 2; i++)
        check_term(self, echoed(self, pids[i], rk_atom("alive")), "alive");

    check(rk_worker_kill(self, worker));
    for (int i = 0; i < 2; i++) {
        check_term(self, down_reason(self, monitors[i]), "normal");
        check_lost(self, results[i], worker);
    }
}

static rk_term crash_the_pe(rk_proc *self, rk_term unused) {
    kill(getpid(), SIGALRM);
    return await_it(self, rk_placeholder(self, &unused));
}
RK_REGISTER(crash_the_pe);

static void a_worker_that_dies_says_how(rk_proc *self) {
    rk_pe worker = new_worker(self), first = worker;
    check_status(end_of(self, rk_compute(self, worker, crash_the_pe, RK_NONE)), RK_NOCONNECTION);
    check(rk_match(self, rk_reason(self), "{pe_down, %, {signal, %}}", worker, SIGALRM));
    check_ok(rk_worker_restart(self, &worker));
    check(worker != first);
    check_int(rk_int_value(value_of(self, rk_compute(self, worker, which_pe, RK_NONE))), worker);
    check(rk_worker_kill(self, worker));
}

static void a_worker_takes_no_atom_until_its_name_is_asked_for(rk_proc *self) {
    rk_pe worker = new_worker(self);
    rk_term pid = rk_spawn_on(self, worker, echo, RK_NONE), monitor = rk_monitor(self, pid);
    char name[32];
    size_t size = (size_t)snprintf(name, sizeof name, "pe%d@rookery", worker);
    check(rk_worker_kill(self, worker));
    check_term(self, down_reason(self, monitor), "noconnection");
    check(rk_is_none(rk_existing_atom(name, size)));
    check_term(self, rk_pe_node(worker), name);
}

const scenario worker_scenarios[] = {
    SCENARIO(a_lost_pe_fires_links_and_monitors_everywhere),
    SCENARIO(a_lost_pe_fails_what_it_was_to_write),
    SCENARIO(a_lost_pe_stops_the_work_that_it_wanted),
    SCENARIO(a_worker_that_dies_says_how),
    SCENARIO(a_worker_takes_no_atom_until_its_name_is_asked_for),
    {0},
};
