/* The poller among the schedulers: sleep, fairness, deadlock reports and shutdown. */
#include "io/loopback.h"
#include "memory/pool.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

static atomic_bool served;

static void serve_once(rk_proc *self, rk_term socket) {
    check_read(self, socket, "x");
    atomic_store(&served, true);
}

/* Has a process wait on a socket, and makes that readable behind the runtime's back. */
static void provoke(rk_proc *self) {
    connection link = connect_over_loopback(self, NULL);
    rk_spawn_link(self, serve_once, link.near);
    rk_sleep(self, MOMENT);
    check_int(send(rk_socket_fd(link.far), "x", 1, 0), 1);
}

PROCESS_TEST_WITH(a_busy_scheduler_still_polls, .schedulers = 1) {
    provoke(self);
    while (!atomic_load(&served))
        rk_yield(self);
}

static void block_until_served(rk_proc *self) {
    provoke(self);
    while (!atomic_load(&served))
        usleep(1000);
}

TEST(a_long_stretch_does_not_starve_sockets) {
    for (uint32_t schedulers = 1; schedulers <= 3; schedulers++) {
        atomic_store(&served, false);
        run_as_process(block_until_served, &(rk_options){.schedulers = schedulers});
    }
}

static void flood(rk_proc *self, rk_term socket) {
    rk_term block = noise(self, MIB, 1);
    while (rk_socket_write(self, socket, block, RK_FOREVER) == RK_OK) {
    }
}

static void swallow(rk_proc *self, rk_term socket) {
    check_ok(rk_socket_hand_over(self, socket, rk_self(self)));
    rk_socket_activate(self, socket, SIZE_MAX);
    for (;;)
        rk_receive(self, RK_FOREVER);
}

PROCESS_TEST_WITH(a_flooded_socket_leaves_room_for_the_others, .schedulers = 1) {
    connection loud = connect_over_loopback(self, NULL), quiet = connect_over_loopback(self, NULL);
    rk_spawn(self, swallow, loud.near);
    rk_spawn_with(self, flood, loud.far, &(rk_spawn_options){.own_thread = true});
    rk_sleep(self, MOMENT);
    rk_socket_activate(self, quiet.near, SIZE_MAX);
    for (int i = 0; i < 10; i++) {
        say(self, quiet.far, "x");
        check_next(self, "{data, _, <<\"x\">>}");
    }
}

static long sleeps(void) {
    struct rusage usage;
    check_int(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_nvcsw;
}

TEST(an_idle_runtime_with_sockets_does_not_wake) {
    if (RK_TSAN)
        skip_test("ThreadSanitizer has a thread that ticks");
    rk_runtime *runtime;
    rk_proc *self;
    check_ok(rk_start(&(rk_options){.schedulers = 2}, &runtime));
    check_ok(rk_attach(runtime, &self));
    rk_socket_activate(self, connect_over_loopback(self, NULL).near, 1);
    /* Its threads take a while to settle. After that the only sleep that begins is this one. */
    for (long before = -2, tries = 0; sleeps() - before > 1; tries++) {
        check(tries < 50);
        before = sleeps();
        usleep(400000);
    }
    rk_detach(self);
    rk_stop(runtime, 0);
    check_int(rk_join(runtime), 0);
}

PROCESS_TEST_WITH(timers_are_not_early_in_the_poller, .schedulers = 1) {
    connect_over_loopback(self, NULL);
    for (int64_t ns = 1000; ns < 30000000; ns *= 3) {
        int64_t start = rk_now();
        rk_sleep(self, RK_NANOS(ns));
        check(rk_now() - start >= ns);
    }
}

static void bounce(rk_proc *self, rk_term socket) {
    for (int i = 0; i < 300; i++) {
        say(self, socket, "x");
        rk_term byte;
        check_ok(rk_socket_read_exactly(self, socket, 1, RK_FOREVER, &byte));
    }
}

STRESSED_TEST_WITH(no_wake_up_is_lost_among_schedulers_and_threads, .schedulers = 4) {
    for (size_t pairs = 1; pairs <= 16; pairs *= 4) {
        rk_term refs[32];
        for (size_t i = 0; i < pairs; i++) {
            connection link = connect_over_loopback(self, NULL);
            rk_spawn_monitor(self, bounce, link.near, &refs[2 * i]);
            rk_spawn_with(self, bounce, link.far,
                          &(rk_spawn_options){.own_thread = i == 1, .monitor = &refs[2 * i + 1]});
        }
        for (size_t i = 0; i < 2 * pairs; i++)
            check_term(self, await_end(self, refs[i]), "normal");
    }
}

/* Deadlock and shutdown */

static int ends[2];

static void *write_later(void *unused) {
    for (int i = 0; i < 3; i++) {
        usleep(100000);
        check_int(write(ends[1], "x", 1), 1);
    }
    check_int(read(ends[1], &(char){0}, 1), 1); /* it has subscribed */
    usleep(100000);
    kill(getpid(), SIGUSR1);
    return unused;
}

static rk_term doze(rk_proc *self, rk_term arg) {
    (void)self;
    usleep(100000);
    return arg;
}

static void wait_for_the_outside(rk_proc *self, rk_term argv) {
    rk_term socket, byte;
    check_ok(rk_fd_wait(self, ends[0], RK_READABLE, RK_FOREVER, NULL));
    check_ok(rk_socket_adopt(self, ends[0], &(rk_socket_options){.max_frame = 1}, &socket));
    for (int i = 0; i < 2; i++)
        check_ok(rk_socket_read(self, socket, RK_FOREVER, &byte));
    rk_socket_activate(self, socket, 1);
    check(rk_expect(self, RK_FOREVER, "{data, _, _}"));
    check_ok(rk_signal_subscribe(self, SIGUSR1));
    check_int(write(ends[0], "x", 1), 1);
    check(rk_expect(self, RK_FOREVER, "{signal, _}"));
    check(rk_signal_unsubscribe(self, SIGUSR1));
    check_ok(rk_offload(self, doze, argv, RK_FOREVER, NULL));
    check(!strstr(captured_log(), "deadlock"));
    atomic_store(&served, true);
    rk_expect(self, RK_FOREVER, "never");
}

TEST(waiting_for_the_outside_is_no_deadlock_but_an_unused_socket_hides_none) {
    pthread_t writer;
    check_int(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    check_int(pthread_create(&writer, NULL, write_later, NULL), 0);
    check_int(rk_main(0, NULL, wait_for_the_outside), 1);
    check_int(pthread_join(writer, NULL), 0);
    check(atomic_load(&served));
    check_logged("deadlock");
}

static void wait_on_everything(rk_proc *self, rk_term parent) {
    rk_term listener, socket;
    check_ok(rk_signal_subscribe(self, SIGUSR1));
    check_ok(rk_fd_notify(self, ends[0], RK_READABLE));
    check_ok(rk_tcp_listen(self, "localhost", 0, NULL, &listener));
    connection link = connect_narrowly(self, RK_FRAME_NONE);
    rk_socket_activate(self, link.near, 1);
    rk_spawn(self, flood, link.near);
    rk_send(self, parent, rk_atom("ready"));
    fail_test("accept returned %s",
              rk_status_name(rk_socket_accept(self, listener, RK_FOREVER, &socket)));
}

static void leave_things_open(rk_proc *self) {
    rk_spawn(self, wait_on_everything, rk_self(self));
    check_next(self, "ready");
}

TEST(stopping_closes_every_descriptor_and_a_runtime_can_start_again) {
    check_int(pipe(ends), 0);
    size_t before = open_descriptors();
    for (int i = 0; i < 3; i++) {
        run_as_process(leave_things_open, NULL);
        check_int(open_descriptors(), before);
    }
}

/* Allocation failures */

static void insist(rk_proc *self, rk_status status) {
    if (status == RK_OK)
        return;
    check(status == RK_NO_MEMORY || status == RK_EXITED || status == RK_SYSTEM);
    rk_exit(self, rk_atom("no_memory"));
}

static rk_term identity(rk_proc *self, rk_term arg) {
    (void)self;
    return arg;
}

static void use_everything(rk_proc *self, rk_term nth) {
    rk_socket_options framed = {.framing = RK_FRAME_PREFIX_2};
    rk_term listener, near, far, data = noise(self, 5000, 1);
    long countdown;
    check(rk_match(self, nth, "%", &countdown));
    rk__pool_fail_nth(countdown);
    insist(self, rk_tcp_listen(self, NULL, 0, &framed, &listener));
    insist(self, rk_tcp_connect(self, NULL, rk_socket_port(listener), &framed, PATIENCE, &far));
    rk_status status = rk_socket_accept(self, listener, MOMENT, &near);
    insist(self, status == RK_TIMEOUT ? RK_NO_MEMORY : status);
    insist(self, rk_socket_write(self, far, data, PATIENCE));
    insist(self, rk_socket_read(self, near, PATIENCE, &data));
    rk_socket_activate(self, far, 1);
    insist(self, rk_socket_write(self, near, data, PATIENCE));
    check(!rk_is_none(rk_receive(self, PATIENCE)));
    insist(self, rk_udp_open(self, NULL, 0, NULL, &near));
    insist(self, rk_udp_send(self, near, rk_socket_address(self, near), data, PATIENCE));
    insist(self, rk_udp_receive(self, near, PATIENCE, &far, &data));
    insist(self, rk_signal_subscribe(self, SIGUSR1));
    insist(self, rk_fd_notify(self, ends[0], RK_READABLE));
    insist(self, rk_offload(self, identity, data, PATIENCE, &data));
    if (rk__pool_fail_nth(0) > 0)
        rk_exit(self, rk_atom("untouched"));
}

PROCESS_TEST_WITH(any_allocation_may_fail, .schedulers = 1, .log_level = RK_LOG_OFF) {
    check_int(pipe(ends), 0);
    connect_over_loopback(self, NULL);
    size_t before = open_descriptors();
    for (long nth = 1;; nth++) {
        rk_term ref, reason;
        rk_spawn_monitor(self, use_everything, rk_int(self, nth), &ref);
        check(rk_expect(self, RK_FOREVER, "{'DOWN', %, _, _, %}", ref, &reason));
        rk__pool_fail_nth(0);
        check_int(open_descriptors(), before);
        if (rk_match(self, reason, "untouched")) {
            check(nth > 15);
            return;
        }
        if (!rk_match(self, reason, "normal"))
            check_term_contains(self, reason, "no_memory");
    }
}

static void echo_once(rk_proc *self, rk_term socket) {
    check_read(self, socket, "x");
    check_ok(rk_socket_write(self, socket, rk_binary(self, "y", 1), RK_FOREVER));
}

/* The test's own scheduler is stuck in `recv` meanwhile, and the others sleep. */
PROCESS_TEST_WITH(with_many_schedulers_every_descriptor_is_served, .schedulers = 19) {
    enum {
        PAIRS = 60
    };
    int pairs[PAIRS][2];
    for (int i = 0; i < PAIRS; i++) {
        rk_term socket;
        check_int(socketpair(AF_UNIX, SOCK_STREAM, 0, pairs[i]), 0);
        check_ok(rk_socket_adopt(self, pairs[i][0], NULL, &socket));
        rk_spawn_link(self, echo_once, socket);
    }
    rk_sleep(self, MOMENT);
    for (int i = 0; i < PAIRS; i++) {
        char answer;
        check_int(send(pairs[i][1], "x", 1, 0), 1);
        check(recv(pairs[i][1], &answer, 1, 0) == 1 && answer == 'y');
        close(pairs[i][1]);
    }
}
