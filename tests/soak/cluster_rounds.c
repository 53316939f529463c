/* cluster_rounds.c: the activities with workers, which die or freeze, and with nodes, which are cut
 * off. Nothing may be lost without a 'DOWN', and nothing may come twice. */
#include "soak/rounds.h"
#include "support/probes.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

rk_time worker_silence;

static void count_slowly(rk_proc *self, rk_term to) {
    for (long n = 1;; n++) {
        rk_send(self, to, rk_make(self, "{%, %, []}", rk_self(self), n));
        if (n % 20 == 0)
            rk_sleep(self, RK_MILLIS(1));
    }
}
RK_REGISTER(count_slowly);

static rk_pe new_worker(rk_proc *self) {
    rk_pe worker;
    require(self, rk_worker_start(self, NULL, &worker) == RK_OK);
    return worker;
}

static rk_term spawn_watched(rk_proc *self, rk_pe pe, rk_proc_fn *fn, rk_term arg) {
    rk_term ref, pid;
    require(self, rk_try_spawn_on(self, pe, fn, arg, &(rk_spawn_options){.monitor = &ref}, &pid) ==
                      RK_OK);
    return pid;
}

void workers(rk_proc *self, player *me) {
    rk_pe worker = new_worker(self);
    rk_term sender = spawn_watched(self, worker, count_slowly, rk_self(self));
    rk_sleep(self, RK_MILLIS(below(me, 100)));
    require(self, rk_worker_kill(self, worker));
    drain(self, sender, 0);
}

/* Takes the next `count` numbers from `sender`, and returns the last. */
static long follow(rk_proc *self, rk_term sender, long seen, long count) {
    for (long n; count > 0; count--)
        require(self, rk_match(self, rk_receive(self, RK_FOREVER), "{%, %, _}", sender, &n) &&
                          n == ++seen);
    return seen;
}

/* Bounds */

enum {
    BOUND = 16
};

static void read_slowly(rk_proc *self, rk_term count) {
    rk_pe worker = new_worker(self);
    rk_term sender = spawn_watched(self, worker, count_slowly, rk_self(self));
    long seen = 0;
    while (seen < rk_int_value(count)) {
        rk_sleep(self, RK_MILLIS(2));
        require(self, stats_of(self, rk_self(self)).queue_length <= BOUND);
        seen = follow(self, sender, seen, BOUND / 2);
    }
    require(self, rk_worker_kill(self, worker));
    drain(self, sender, seen);
}

void bounds(rk_proc *self, player *me) {
    rk_term ref;
    rk_spawn_with(self, read_slowly, rk_uint(self, below(me, 500)),
                  &(rk_spawn_options){.link = true, .monitor = &ref, .mailbox.max_count = BOUND});
    require(self, rk_match(self, rk_receive(self, RK_FOREVER), "{'DOWN', %, _, _, normal}", ref));
}

/* Freezes */

static rk_term own_os_pid(rk_proc *self, rk_term unused) {
    return rk_int(self, getpid());
}
RK_REGISTER(own_os_pid);

/* By descriptor, since a worker that has been given up is reaped, and its number used again. */
static bool signal_worker(int pidfd, int number) {
    return syscall(SYS_pidfd_send_signal, pidfd, number, NULL, 0) == 0;
}

/* A worker is stopped for a moment, which loses nothing, and then for good. On a busy machine the
 * moment may last long enough for the worker to be given up, with no number left out before that.
 */
void freezes(rk_proc *self, player *me) {
    rk_pe worker = new_worker(self);
    rk_term answer;
    require(self, rk_await(self, rk_compute(self, worker, own_os_pid, RK_NIL), RK_FOREVER,
                           &answer) == RK_OK);
    int pidfd = (int)syscall(SYS_pidfd_open, (pid_t)rk_int_value(answer), 0);
    rk_term sender = spawn_watched(self, worker, count_slowly, rk_self(self));
    int64_t too_late = rk_now() + worker_silence.ns / 2;
    require(self, signal_worker(pidfd, SIGSTOP));
    rk_sleep(self, RK_MILLIS(below(me, 300)));
    bool has_thawed = signal_worker(pidfd, SIGCONT), is_late = rk_now() >= too_late;
    require(self, has_thawed || is_late);
    long seen = is_late ? 0 : follow(self, sender, 0, 1000);
    require(self, signal_worker(pidfd, SIGSTOP) || is_late);
    drain(self, sender, seen);
    require(self, rk_match(self, rk_pe_exit_reason(self, worker), "timeout"));
    close(pidfd);
}

/* Partitions. One worker becomes a node, which reaches this one through a proxy. It counts to a
 * process of another worker, whose gateway this PE is. */

#define NODE "soak@127.0.0.1"
#define NODE_OPTIONS .cookie = "soak", .no_epmd = true, .tick_time = RK_SECONDS(2)

enum {
    MOST_PLAYERS = 8
};

static atomic_bool is_cut[MOST_PLAYERS];

void start_node(rk_proc *self) {
    require(self, rk_node_start(self, NODE, &(rk_node_options){NODE_OPTIONS}) == RK_OK);
}

static void pump(rk_proc *self, rk_term arg) {
    rk_term from, to, data;
    unsigned number;
    rk_assert_match(self, arg, "{%, %, %}", &from, &to, &number);
    rk_status status;
    do {
        status = rk_socket_read(self, from, RK_FOREVER, &data);
        wait_until(self, !is_cut[number]);
    } while (status == RK_OK && rk_socket_write(self, to, data, RK_FOREVER) == RK_OK);
    rk_socket_close(self, from);
    rk_socket_close(self, to);
}

static void proxy(rk_proc *self, rk_term arg) {
    rk_term listener = rk_element(arg, 0), number = rk_element(arg, 1), near, far;
    while (rk_socket_accept(self, listener, RK_FOREVER, &near) == RK_OK) {
        require(self,
                rk_tcp_connect(self, "127.0.0.1", rk_node_port(), NULL, RK_FOREVER, &far) == RK_OK);
        rk_spawn_link(self, pump, rk_make(self, "{%, %, %}", near, far, number));
        rk_spawn_link(self, pump, rk_make(self, "{%, %, %}", far, near, number));
    }
}

/* A pid that comes over the connection is one of the other node's, and no longer of a PE. */
static void be_a_node(rk_proc *self, rk_term arg) {
    rk_term name, checker;
    uint16_t port;
    rk_assert_match(self, arg, "{%, %}", &name, &port);
    char node[64];
    snprintf(node, sizeof node, "%s@127.0.0.1", rk_atom_name(name));
    rk_node_options options = {NODE_OPTIONS, .no_listen = true, .peer_port = port};
    require(self, rk_node_start(self, node, &options) == RK_OK);
    do /* on a busy machine a connection can time out, with this or its answer in flight */
        rk_send(self, rk_make(self, "{%, %}", name, RK_AS_ATOM(NODE)),
                rk_make(self, "{up, %}", rk_self(self)));
    while (!rk_expect(self, RK_MILLIS(500), "{count_to, %}", &checker));
    count_slowly(self, checker);
}
RK_REGISTER(be_a_node);

/* Answers each `up` that its owner passes on. Tells its owner of each 'DOWN', and of each hundredth
 * number. */
static void check_count(rk_proc *self, rk_term arg) {
    rk_term owner = rk_element(arg, 0), counter = rk_element(arg, 1);
    bool is_watching = false, was_down = false;
    for (long n, seen = 0, taken = 0;;) {
        rk_term message = rk_receive(self, RK_FOREVER);
        if (rk_match(self, message, "{'DOWN', _, _, _, noconnection}")) {
            is_watching = false;
            was_down = true;
            rk_send(self, owner, rk_make(self, "down"));
            continue;
        }
        if (!is_watching)
            rk_monitor(self, counter);
        is_watching = true;
        if (rk_match(self, message, "{up, _}")) {
            rk_send(self, counter, rk_make(self, "{count_to, %}", rk_self(self)));
            continue;
        }
        require(self, rk_match(self, message, "{%, %, _}", counter, &n));
        require(self, was_down ? n > seen : n == seen + 1);
        seen = n;
        if (++taken % 100 == 0)
            rk_send(self, owner, rk_make(self, "counting"));
    }
}
RK_REGISTER(check_count);

/* Waits for a message from the checker. Neither it nor the counter may end. */
static void await_checker(rk_proc *self, rk_term checker, const char *news) {
    for (rk_term message; !rk_equal(message = rk_receive(self, RK_FOREVER), rk_atom(news));) {
        if (rk_match(self, message, "{up, _}"))
            rk_send(self, checker, message);
        else if (!rk_is_atom(message))
            rk_exit(self, message);
    }
}

static void partition(rk_proc *self, rk_term arg) {
    unsigned number;
    int64_t pause;
    rk_assert_match(self, arg, "{%, %}", &number, &pause);
    char text[32];
    snprintf(text, sizeof text, "player%u", number);
    rk_term name = rk_atom(text), listener, counter;
    require(self, rk_register(self, name, rk_self(self)) == RK_OK);
    require(self, rk_tcp_listen(self, "127.0.0.1", 0, NULL, &listener) == RK_OK);
    rk_spawn_link(self, proxy, rk_make(self, "{%, %}", listener, number));
    rk_pe far = new_worker(self), near = new_worker(self);
    spawn_watched(self, far, be_a_node, rk_make(self, "{%, %}", name, rk_socket_port(listener)));
    require(self, rk_match(self, rk_receive(self, RK_FOREVER), "{up, %}", &counter));
    rk_term checker =
        spawn_watched(self, near, check_count, rk_tuple2(self, rk_self(self), counter));
    rk_send(self, checker, rk_make(self, "{up, %}", counter));
    await_checker(self, checker, "counting");

    is_cut[number] = true;
    if (pause > 0)
        rk_sleep(self, RK_MILLIS(pause));
    else
        await_checker(self, checker, "down");
    is_cut[number] = false;
    for (int i = 0; i < 10; i++)
        await_checker(self, checker, "counting");
    require(self, rk_worker_kill(self, far) && rk_worker_kill(self, near));
    rk_exit(self, rk_make(self, "healed")); /* which ends the proxy */
}

/* Half are too short to be noticed. The others last until they are. */
void partitions(rk_proc *self, player *me) {
    rk_term ref, reason;
    require(self, me->number < MOST_PLAYERS);
    int64_t pause = below(me, 2) ? 1 + (int64_t)below(me, 300) : 0;
    rk_spawn_monitor(self, partition, rk_make(self, "{%, %}", me->number, pause), &ref);
    require(self, rk_expect(self, RK_FOREVER, "{'DOWN', %, _, _, %}", ref, &reason));
    if (!rk_match(self, reason, "healed"))
        rk_exit(self, reason);
}
