/* OS signals as messages, and offloaded calls. */
#include "io/loopback.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

/* Signals */

static sighandler_t handler_of(int number) {
    struct sigaction now;
    check_int(sigaction(number, NULL, &now), 0);
    return now.sa_handler;
}

static void subscriber(rk_proc *self, rk_term parent) {
    check_ok(rk_signal_subscribe(self, SIGTERM));
    rk_send(self, parent, rk_atom("ready"));
    check_next(self, "{signal, %}", SIGTERM);
}

STRESSED_TEST(every_subscriber_gets_a_signal_once) {
    rk_term ref;
    check_ok(rk_signal_subscribe(self, SIGTERM));
    check_ok(rk_signal_subscribe(self, SIGTERM));
    check_ok(rk_signal_subscribe(self, SIGHUP));
    rk_spawn_monitor(self, subscriber, rk_self(self), &ref);
    check_next(self, "ready");
    kill(getpid(), SIGTERM);
    check_term(self, await_end(self, ref), "normal");
    check_next(self, "{signal, %}", SIGTERM);
    check(raise(SIGHUP) == 0 && raise(SIGHUP) == 0);
    check_next(self, "{signal, %}", SIGHUP);
    check_next(self, "{signal, %}", SIGHUP);
    check_no_message(self);
}

PROCESS_TEST(a_handler_lasts_as_long_as_its_subscribers) {
    rk_term ref, pid = rk_spawn_monitor(self, subscriber, rk_self(self), &ref);
    check_next(self, "ready");
    check_ok(rk_signal_subscribe(self, SIGTERM));
    check(rk_signal_unsubscribe(self, SIGTERM));
    check(!rk_signal_unsubscribe(self, SIGTERM));
    check(handler_of(SIGTERM) != SIG_DFL);
    rk_kill(self, pid);
    await_end(self, ref);
    check(handler_of(SIGTERM) == SIG_DFL);
}

static rk_term observer;
static atomic_int starts_to_fail;

static rk_result subscribe_at_start(rk_proc *self, rk_term arg, void *state) {
    check_ok(rk_signal_subscribe(self, SIGHUP));
    if (atomic_load(&starts_to_fail) > 0) {
        atomic_fetch_sub(&starts_to_fail, 1);
        return RK_STOP(rk_atom("bad_start"));
    }
    rk_send(self, observer, rk_make(self, "{started, %}", rk_self(self)));
    return RK_NOREPLY;
}

static rk_result tell_observer(rk_proc *self, rk_term message, void *state) {
    rk_send(self, observer, message);
    return RK_NOREPLY;
}

static const rk_server reloader = {.init = subscribe_at_start, .handle_info = tell_observer};
static const rk_supervisor patient = {.intensity = 100,
                                      .backoff = RK_MILLIS(2),
                                      .max_backoff = RK_MILLIS(2),
                                      .children = RK_CHILDREN({.id = "it", .server = &reloader})};
static const rk_supervisor impatient = {.children = RK_CHILDREN({.id = "it", .server = &reloader})};
static const rk_supervisor nested = {.intensity = 100,
                                     .backoff = RK_MILLIS(2),
                                     .children =
                                         RK_CHILDREN({.id = "it", .supervisor = &impatient})};
static const rk_supervisor once = {
    .children = RK_CHILDREN({.id = "it", .server = &reloader, .restart = RK_TEMPORARY})};

static rk_term next_subscriber(rk_proc *self) {
    rk_term pid;
    check(rk_expect(self, PATIENCE, "{started, %}", &pid));
    return pid;
}

static void kill_and_wait(rk_proc *self, rk_term pid) {
    rk_term ref = rk_monitor(self, pid);
    rk_kill(self, pid);
    await_end(self, ref);
}

/* Seeded, so that the signal is sure to come while the subscriber is down. */
PROCESS_TEST_WITH(a_signal_waits_for_a_subscriber_that_is_restarted, .seed = 1) {
    observer = rk_self(self);
    const rk_supervisor *const trees[] = {&patient, &nested};
    for (size_t i = 0; i < 2; i++) {
        rk_term tree = rk_supervisor_start_link(self, trees[i], RK_NONE);
        for (int round = 0; round < 4; round++) {
            kill_and_wait(self, next_subscriber(self));
            check_int(raise(SIGHUP), 0);
            check(rk_expect(self, PATIENCE, "{signal, %}", SIGHUP));
        }
        next_subscriber(self);
        check_no_message(self);
        check_ok(rk_server_stop(self, tree, rk_atom("normal"), PATIENCE));
        check(handler_of(SIGHUP) == SIG_DFL);
    }
}

PROCESS_TEST(a_handler_stays_through_restarts_that_fail) {
    observer = rk_self(self);
    rk_supervisor_start_link(self, &nested, RK_NONE);
    rk_term pid = next_subscriber(self);
    atomic_store(&starts_to_fail, 3);
    kill_and_wait(self, pid);
    do
        check(handler_of(SIGHUP) != SIG_DFL);
    while (!rk_expect(self, RK_MICROS(200), "{started, _}"));
}

PROCESS_TEST(a_handler_goes_with_a_child_that_is_not_restarted) {
    observer = rk_self(self);
    rk_term tree = rk_supervisor_start_link(self, &nested, RK_NONE);
    next_subscriber(self);
    check_ok(rk_call(self, tree, rk_make(self, "{terminate_child, it}"), PATIENCE, NULL));
    check(handler_of(SIGHUP) == SIG_DFL);

    rk_supervisor_start_link(self, &once, RK_NONE);
    kill_and_wait(self, next_subscriber(self));
    for (rk_time deadline = rk_deadline(PATIENCE); handler_of(SIGHUP) != SIG_DFL; rk_yield(self))
        check(rk_remaining(deadline) > 0);
}

static atomic_int hosts_calls;

static void hosts_handler(int number) {
    (void)number;
    atomic_fetch_add(&hosts_calls, 1);
}

PROCESS_TEST(the_handler_of_the_host_is_called_and_put_back) {
    check(signal(SIGUSR1, hosts_handler) != SIG_ERR);
    check_ok(rk_signal_subscribe(self, SIGUSR1));
    check_int(raise(SIGUSR1), 0);
    check_next(self, "{signal, %}", SIGUSR1);
    check_int(atomic_load(&hosts_calls), 1);
    check(rk_signal_unsubscribe(self, SIGUSR1));
    check(handler_of(SIGUSR1) == hosts_handler);
}

PROCESS_TEST(a_handler_that_the_host_installs_later_is_left_and_then_chained_to) {
    check_ok(rk_signal_subscribe(self, SIGUSR1));
    check(signal(SIGUSR1, hosts_handler) != SIG_ERR);
    check(rk_signal_unsubscribe(self, SIGUSR1));
    check(handler_of(SIGUSR1) == hosts_handler);
    check_ok(rk_signal_subscribe(self, SIGUSR1));
    check_int(raise(SIGUSR1), 0);
    check_next(self, "{signal, %}", SIGUSR1);
    check_int(atomic_load(&hosts_calls), 1);
}

static struct sigaction displaced;

static void chaining_handler(int number, siginfo_t *info, void *context) {
    hosts_handler(number);
    displaced.sa_sigaction(number, info, context);
}

PROCESS_TEST(handlers_that_chain_to_each_other_do_not_loop) {
    check_ok(rk_signal_subscribe(self, SIGUSR1));
    struct sigaction chaining = {.sa_sigaction = chaining_handler, .sa_flags = SA_SIGINFO};
    check_int(sigaction(SIGUSR1, &chaining, &displaced), 0);
    check(rk_signal_unsubscribe(self, SIGUSR1));
    check_ok(rk_signal_subscribe(self, SIGUSR1));
    check_int(raise(SIGUSR1), 0);
    check_next(self, "{signal, %}", SIGUSR1);
    check_no_message(self);
    check_int(atomic_load(&hosts_calls), 1);
}

PROCESS_TEST(some_signals_cannot_be_messages) {
    const int numbers[] = {0, -1, SIGKILL, SIGSTOP, SIGSEGV, 1000};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; i++) {
        check_failure(self, rk_signal_subscribe(self, numbers[i]), RK_INVALID, "einval");
        check(!rk_signal_unsubscribe(self, numbers[i]));
    }
}

/* Offloading */

static rk_term wrap(rk_proc *self, rk_term arg) {
    return rk_is_none(arg) ? arg : rk_make(self, "{done, %}", arg);
}

STRESSED_TEST(terms_go_to_the_function_and_back) {
    rk_term result, big = noise(self, 1000, 1);
    check_ok(rk_offload(self, wrap, rk_make(self, "[1.5, %]", big), PATIENCE, &result));
    check(rk_match(self, result, "{done, [1.5, %]}", big));
    check_ok(rk_offload(self, wrap, RK_NONE, PATIENCE, &result));
    check(rk_is_none(result));
}

static rk_term leave_a_mess(rk_proc *self, rk_term arg) {
    (void)arg;
    check(rk_is_none(rk_receive(self, RK_NO_WAIT)));
    rk_send(self, rk_self(self), rk_atom("litter"));
    return rk_int(self, gettid());
}

PROCESS_TEST_WITH(a_thread_is_used_again_but_its_process_is_not, .offload_threads = 1) {
    rk_term first, second;
    check_ok(rk_offload(self, leave_a_mess, RK_NONE, PATIENCE, &first));
    check_ok(rk_offload(self, leave_a_mess, RK_NONE, PATIENCE, &second));
    check_equal(self, second, first);
}

static sem_t gate;

/* Tells the process that is its argument that it has begun, and blocks its thread. */
static rk_term wait_at_gate(rk_proc *self, rk_term watcher) {
    rk_send(self, watcher, rk_atom("begun"));
    check_int(sem_wait(&gate), 0);
    if (rk_cancelled(self))
        rk_send(self, watcher, rk_atom("cancelled"));
    return rk_atom("through");
}

static void call_gate(rk_proc *self, rk_term watcher) {
    rk_term result;
    check_ok(rk_offload(self, wait_at_gate, watcher, PATIENCE, &result));
    rk_send(self, watcher, result);
}

STRESSED_TEST_WITH(a_full_pool_makes_calls_wait_and_not_name_look_ups, .schedulers = 1,
                   .offload_threads = 2) {
    check_int(sem_init(&gate, 0, 0), 0);
    for (int i = 0; i < 3; i++)
        rk_spawn_link(self, call_gate, rk_self(self));
    check_next(self, "begun");
    check_next(self, "begun");
    check_status(rk_offload(self, wait_at_gate, rk_self(self), MOMENT, NULL), RK_TIMEOUT);
    rk_term addresses;
    check_ok(rk_resolve(self, "localhost", PATIENCE, &addresses));
    check_no_message(self);
    for (int i = 0; i < 3; i++) {
        sem_post(&gate);
        check(rk_expect(self, PATIENCE, "through"));
    }
    check_next(self, "begun");
    check_no_message(self);
}

STRESSED_TEST_WITH(a_killed_caller_ends_at_once_and_its_function_is_told, .offload_threads = 1) {
    check_int(sem_init(&gate, 0, 0), 0);
    rk_term ref, caller = rk_spawn_monitor(self, call_gate, rk_self(self), &ref);
    check_next(self, "begun");
    rk_kill(self, caller);
    check_term(self, await_end(self, ref), "killed");
    sem_post(&gate);
    check_next(self, "cancelled");
    check_ok(rk_offload(self, wrap, RK_NONE, PATIENCE, NULL));
}

static rk_term run_until_cancelled(rk_proc *self, rk_term arg) {
    while (!rk_cancelled(self))
        usleep(1000);
    return arg;
}

STRESSED_TEST_WITH(a_timeout_cancels_the_function_and_drops_its_result, .offload_threads = 1) {
    check_failure(self, rk_offload(self, run_until_cancelled, noise(self, 100, 1), MOMENT, NULL),
                  RK_TIMEOUT, "timeout");
    check_ok(rk_offload(self, wrap, RK_NONE, PATIENCE, NULL));
    check_no_message(self);
}

static rk_term quit(rk_proc *self, rk_term reason) {
    if (rk_match(self, reason, "crash"))
        rk_binary_size(reason);
    rk_exit(self, reason);
}

static void call_quit(rk_proc *self, rk_term reason) {
    check_status(rk_offload(self, quit, reason, PATIENCE, NULL), RK_EXITED);
    rk_exit(self, rk_reason(self));
}

STRESSED_TEST_WITH(a_function_that_ends_gives_its_reason_and_the_pool_recovers,
                   .offload_threads = 1) {
    check_term(self, exit_reason_of(self, call_quit, rk_atom("normal")), "normal");
    check_term_contains(self, exit_reason_of(self, call_quit, rk_atom("crash")), "{badarg,");
    check_logged("quit");
    rk_term refs[8];
    for (int i = 0; i < 8; i++)
        rk_spawn_monitor(self, call_quit, rk_make(self, "{bad, %}", i), &refs[i]);
    for (int i = 0; i < 8; i++)
        check(rk_match(self, await_end(self, refs[i]), "{bad, %}", i));
    check_ok(rk_offload(self, wrap, RK_NONE, PATIENCE, NULL));
}
