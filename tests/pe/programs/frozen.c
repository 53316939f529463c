/* frozen.c: `frozen CASE` stops some PE with SIGSTOP, or keeps it busy. The PEs' timeout is half a
 * second. A case that succeeds prints nothing, and `main` then prints "done". */
#include "pe/scenario.h"
#include "pe/transport/forwarding.h"
#include "support/probes.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    TIMEOUT_MS = 500
};

static rk_pe last_pe(void) {
    return rk_pe_count() - 1;
}

static rk_term ask(rk_proc *self, rk_pe pe, rk_compute_fn *fn, rk_term arg) {
    return value_of(self, rk_compute(self, pe, fn, arg));
}

static rk_term own_os_pid(rk_proc *self, rk_term unused) {
    return rk_int(self, getpid());
}
RK_REGISTER(own_os_pid);

static pid_t os_pid_of(rk_proc *self, rk_pe pe) {
    return (pid_t)rk_int_value(ask(self, pe, own_os_pid, RK_NIL));
}

static rk_term start_worker(rk_proc *self, rk_term unused) {
    rk_pe worker;
    check_ok(rk_worker_start(self, NULL, &worker));
    return rk_int(self, worker);
}
RK_REGISTER(start_worker);

static rk_pe worker_of(rk_proc *self, rk_pe pe) {
    return (rk_pe)rk_int_value(ask(self, pe, start_worker, RK_NIL));
}

static rk_term await_loss(rk_proc *self, rk_term pe) {
    wait_until(self, !rk_is_none(rk_pe_exit_reason(self, (rk_pe)rk_int_value(pe))));
    return rk_pe_exit_reason(self, (rk_pe)rk_int_value(pe));
}
RK_REGISTER(await_loss);

static void count_aloud(rk_proc *self, rk_term listener) {
    for (long n = 0; rk_sleep(self, RK_MILLIS(1)); n++)
        rk_send(self, listener, rk_int(self, n));
}
RK_REGISTER(count_aloud);

/* Freezes `pe` while it sends here, and while more is sent there than its wire will queue. Returns
 * its OS pid once it has been given up. */
static pid_t freeze(rk_proc *self, rk_pe pe) {
    pid_t os_pid = os_pid_of(self, pe);
    rk_term counter = rk_spawn_on(self, pe, count_aloud, rk_self(self));
    rk_term monitor = rk_monitor(self, counter), load = patterned(self, 1 << 20), message;
    check_term(self, next_message(self), "0");
    check(kill(os_pid, SIGSTOP) == 0);
    for (int i = 0; i < 20; i++)
        rk_send(self, counter, load);
    for (long n = 1; rk_is_int(message = next_message(self)); n++)
        check_int(rk_int_value(message), n);
    check(rk_match(self, message, "{'DOWN', %, _, _, noconnection}", monitor));
    for (rk_pe witness = 0; witness < last_pe(); witness++)
        check_term(self, ask(self, witness, await_loss, rk_int(self, pe)), "timeout");
    check_status(rk_try_spawn_on(self, pe, echo, RK_NONE, NULL, NULL), RK_NOCONNECTION);
    return os_pid;
}

/* A worker and then a launched PE freeze. The first is killed and reaped, in any case. */
static void stopped(rk_proc *self) {
    pid_t worker = freeze(self, worker_of(self, 1));
    wait_until(self, kill(worker, 0) != 0);
    rk_pe orphan = worker_of(self, last_pe());
    freeze(self, last_pe());
    check_term(self, rk_pe_exit_reason(self, orphan), "noconnection");
    ask(self, 1, which_pe, RK_NONE);
}

/* A rank that has been given up wakes. It ends its worker, and nothing more is heard from it. */
static void woken(rk_proc *self) {
    pid_t worker = os_pid_of(self, worker_of(self, last_pe()));
    check(kill(freeze(self, last_pe()), SIGCONT) == 0);
    wait_until(self, kill(worker, 0) != 0);
    ask(self, 1, which_pe, RK_NONE);
    check(rk_is_none(rk_receive(self, RK_NO_WAIT)));
}

static rk_term drop_frames_to(rk_proc *self, rk_term pe) {
    rk__wire *wire = rk__routes_neighbour((rk_pe)rk_int_value(pe));
    rk__mutex_lock(&wire->mutex);
    wire->state = RK_WIRE_BROKEN;
    rk__mutex_unlock(&wire->mutex);
    return RK_NIL;
}
RK_REGISTER(drop_frames_to);

static rk_term ask_in_vain(rk_proc *self, rk_term pe) {
    rk_term answer, later = rk_compute(self, (rk_pe)rk_int_value(pe), which_pe, RK_NIL);
    check_status(rk_await(self, later, PATIENCE, &answer), RK_NOCONNECTION);
    return await_loss(self, pe);
}
RK_REGISTER(ask_in_vain);

/* Rank 1 ceases to hear rank 2, while rank 0 hears both. */
static void cut(rk_proc *self) {
    ask(self, 2, drop_frames_to, rk_int(self, 1));
    check_term(self, ask(self, 1, ask_in_vain, rk_int(self, 2)), "timeout");
}

static void first(rk_proc *self) {
    ask(self, last_pe(), which_pe, RK_NONE);
    raise(SIGSTOP);
}

static rk_term spin(rk_proc *self, rk_term unused) {
    for (rk_time end = rk_deadline(RK_MILLIS(2 * TIMEOUT_MS)); rk_remaining(end) > 0;) {
    }
    return RK_NIL;
}
RK_REGISTER(spin);

/* A PE and a worker stay in plain C, while another is idle. */
static void busy(rk_proc *self) {
    rk_term in_worker = rk_compute(self, worker_of(self, 0), spin, RK_NIL);
    ask(self, last_pe(), spin, RK_NIL);
    value_of(self, in_worker);
    ask(self, 1, which_pe, RK_NONE);
}

/* Has the given OS processes stopped for twice the timeout. */
static void suspend(const char *os_pids) {
    char command[256];
    snprintf(command, sizeof command, "kill -STOP %s; sleep %g; kill -CONT %s", os_pids,
             2 * TIMEOUT_MS / 1000.0, os_pids);
    check(system(command) == 0);
}

/* Every PE is stopped, as by a batch system, and PE 0 is woken first. */
static void suspended(rk_proc *self) {
    char os_pids[64];
    check_int(rk_pe_count(), 2);
    snprintf(os_pids, sizeof os_pids, "%d %d", getpid(), os_pid_of(self, 1));
    suspend(os_pids);
    ask(self, 1, which_pe, RK_NONE);
}

/* With the timeout turned off. */
static void debugged(rk_proc *self) {
    char os_pid[16];
    snprintf(os_pid, sizeof os_pid, "%d", os_pid_of(self, 1));
    suspend(os_pid);
    ask(self, 1, which_pe, RK_NONE);
}

static rk_term square_or_freeze(rk_proc *self, rk_term item, rk_term shared) {
    if (rk_pe_self() == last_pe())
        raise(SIGSTOP);
    rk_sleep(self, RK_MILLIS(1));
    return rk_int(self, rk_int_value(item) * rk_int_value(item));
}
RK_REGISTER(square_or_freeze);

/* A job with an item timeout gets every result, whether or not the PE is given up. */
static void job(rk_proc *self) {
    pid_t os_pid = os_pid_of(self, last_pe());
    rk_term channel, items = rk_placeholder(self, &channel);
    rk_job_options options = {.item_timeout = RK_SECONDS(1), .retries = 10, .unordered = true};
    rk_term running = rk_job_map(self, square_or_freeze, items, &options);
    rk_job_stats stats = {0};
    rk_job_result result;
    long count = 0, sum = 0;
    for (; stats.retried == 0; rk_job_info(running, &stats)) {
        for (int i = 0; i < 10; i++) /* at once, so that every worker gets some */
            check(rk_stream_put(self, channel, rk_int(self, ++count)));
        rk_sleep(self, RK_MILLIS(100));
    }
    rk_channel_close(self, channel);
    while (rk_job_next(self, running, PATIENCE, &result) == RK_OK)
        sum += rk_int_value(result.value);
    check_int(sum, count * (count + 1) * (2 * count + 1) / 6);
    if (rk_is_none(rk_pe_exit_reason(self, last_pe())))
        check(kill(os_pid, SIGCONT) == 0);
}

static void app(rk_proc *self, rk_term argv) {
    static const scenario cases[] = {SCENARIO(stopped), SCENARIO(woken),     SCENARIO(first),
                                     SCENARIO(busy),    SCENARIO(suspended), SCENARIO(debugged),
                                     SCENARIO(job),     SCENARIO(cut),       {0}};
    const scenario *chosen = cases;
    while (strcmp(chosen->name, rk_c_string(self, rk_head(argv))) != 0)
        check((++chosen)->name);
    chosen->run(self);
}

/* The exit status, if the program has succeeded, is the second argument. */
int main(int argc, char **argv) {
    int status = rk_main_with(argc, argv, app, &(rk_options){.pe_timeout = RK_MILLIS(TIMEOUT_MS)});
    puts("done");
    return status == 0 && argc > 2 ? (int)strtol(argv[2], NULL, 10) : status;
}
