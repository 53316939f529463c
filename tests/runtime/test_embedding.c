/* A runtime inside a host program: its threads, and its handlers of faults. */
#include "support/harness.h"
#include "support/probes.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

static rk_runtime *runtime;

static rk_proc *attach(void) {
    rk_proc *self = NULL;
    check_ok(rk_attach(runtime, &self));
    return self;
}

static void run_threads(void *(*body)(void *), int count) {
    pthread_t threads[8];
    for (int i = 0; i < count; i++)
        check(pthread_create(&threads[i], NULL, body, NULL) == 0);
    for (int i = 0; i < count; i++)
        check(pthread_join(threads[i], NULL) == 0);
}

static void *talk(void *unused) {
    rk_proc *self = attach(), *again;
    check_status(rk_attach(runtime, &again), RK_EXISTS);
    rk_term kept = count_to(self, 30);
    for (int i = 0; i < 100; i++) {
        rk_send(self, rk_atom("echo"), rk_make(self, "{%, {%, %}}", rk_self(self), i, kept));
        check(rk_expect(self, RK_FOREVER, "{%, %}", i, &kept));
    }
    check_int(sum_of(kept), 465);
    check(!rk_expect(self, RK_MILLIS(1), "_"));
    rk_detach(self);
    return unused;
}

TEST(host_threads_build_send_and_receive) {
    for (int stress = 0; stress < 2; stress++) {
        check_ok(rk_start(&(rk_options){.stress = stress}, &runtime));
        rk_runtime *second;
        check_status(rk_start(NULL, &second), RK_EXISTS);
        rk_proc *self = attach();
        rk_spawn_with(self, echo_server, RK_NONE, &(rk_spawn_options){.name = rk_atom("echo")});
        rk_detach(self);
        run_threads(talk, 6);
        rk_stop(runtime, 7);
        rk_stop(runtime, 8);
        check_status(rk_attach(runtime, &self), RK_CANCELLED);
        check_int(rk_join(runtime), 7);
    }
}

static rk_term last_attached;
static atomic_int cleaned_up;
static pthread_key_t detacher;

static void count_clean_up(rk_proc *self, void *data) {
    (void)self, (void)data;
    cleaned_up++;
}

static void *exit_while_attached(void *unused) {
    rk_proc *self = attach();
    last_attached = rk_self(self);
    new_token(self, 1);
    rk_cleanup_push(self, count_clean_up, NULL);
    rk_cleanup_push(self, count_clean_up,
                    __builtin_frame_address(0)); /* a local: it must not run */
    return unused;
}

static void detach(void *self) {
    rk_detach(self);
}

static void *detach_in_a_destructor(void *unused) {
    rk_proc *self = attach();
    last_attached = rk_self(self);
    check(pthread_setspecific(detacher, self) == 0);
    return unused;
}

TEST(a_thread_that_exits_without_detaching_ends_its_process) {
    check_ok(rk_start(&(rk_options){.grace = RK_FOREVER}, &runtime));
    rk_proc *self = attach();
    run_threads(exit_while_attached, 1);
    check(!rk_is_alive(self, last_attached));
    check_int(cleaned_up, 1);
    check_int(tokens_alive(), 0);

    check(pthread_key_create(&detacher, detach) == 0);
    run_threads(detach_in_a_destructor, 1);
    check(!rk_is_alive(self, last_attached));
    rk_detach(self);
    rk_stop(runtime, 0);
    check_int(rk_join(runtime), 0);
}

static atomic_bool waiting;

static void *wait_until_cancelled(void *unused) {
    rk_proc *self = attach();
    waiting = true;
    check(rk_is_none(rk_receive(self, RK_FOREVER)) && rk_cancelled(self));
    rk_detach(self);
    return unused;
}

TEST(stopping_cancels_the_waits_of_attached_threads) {
    pthread_t thread;
    check_ok(rk_start(NULL, &runtime));
    check(pthread_create(&thread, NULL, wait_until_cancelled, NULL) == 0);
    while (!waiting)
        usleep(100);
    rk_stop(runtime, 0);
    check_int(rk_join(runtime), 0);
    check(pthread_join(thread, NULL) == 0);
    check_string(captured_log(), "");
}

static void *make_a_mistake(void *unused) {
    rk_proc *self = attach();
    rk_link(self, rk_whereis(self, rk_atom("watcher")));
    rk_atom_name(RK_NIL);
    fail_test("the thread went on%s", unused ? "" : " regardless");
}

TEST(a_mistake_on_an_attached_thread_ends_that_thread_alone) {
    check_ok(rk_start(NULL, &runtime));
    rk_proc *self = attach();
    rk_trap_exits(self, true);
    check_ok(rk_register(self, rk_atom("watcher"), rk_self(self)));
    run_threads(make_a_mistake, 1);
    check(rk_expect(self, RK_NO_WAIT, "{'EXIT', _, {badarg, _}}"));
    rk_detach(self);
    rk_stop(runtime, 0);
    check_int(rk_join(runtime), 0);
}

static void exit_with_arguments(rk_proc *self, rk_term arguments) {
    if (!rk_is_nil(arguments))
        rk_exit(self, arguments);
}

TEST(the_status_of_a_program_says_how_its_app_ended) {
    char name[] = "name", first[] = "a", second[] = "b c";
    check_int(rk_main(1, (char *[]){name, NULL}, exit_with_arguments), 0);
    check_int(rk_main(3, (char *[]){name, first, second, NULL}, exit_with_arguments), 1);
    check_contains(captured_log(), "the program ended with [<<\"a\">>,<<\"b c\">>]");
}

static rk_options fault_options;
static void (*host_handler)(int);

static __attribute__((noinline)) void write_through(volatile int *volatile pointer) {
    *pointer = 1; /* NOLINT(clang-analyzer-core.NullDereference): that is the point */
}

static void careless(rk_proc *self, rk_term arg) {
    write_through((int *)16);
    rk_exit(self, arg);
}

static void run_careless(void) {
    (void)signal(SIGSEGV, host_handler);
    rk_main_with(0, NULL, careless, &fault_options);
}

TEST(a_fault_names_the_process_and_then_kills_as_usual) {
    check_int(exit_status_of(run_careless), 128 + SIGSEGV);
    check_contains(captured_log(), "rookery: fatal: SIGSEGV in process <0.");
    check_contains(captured_log(), "(careless)");
    check_contains(captured_log(), "write_through");
    check(!strstr(captured_log(), "on_fault") && !strstr(captured_log(), "rk__report_fault"));
}

static void leave_with_42(int number) {
    _exit(number == SIGSEGV ? 42 : 1);
}

TEST(the_hosts_handler_runs_after_ours_or_alone) {
    host_handler = leave_with_42;
    check_int(exit_status_of(run_careless), 42);
    check_contains(captured_log(), "SIGSEGV in process");
    clear_log();
    fault_options.no_fault_handler = true;
    check_int(exit_status_of(run_careless), 42);
    check_string(captured_log(), "");
}

TEST(the_hosts_handlers_are_back_after_the_runtime) {
    (void)signal(SIGBUS, leave_with_42);
    check_int(rk_main(0, NULL, exit_with_arguments), 0);
    check(signal(SIGBUS, SIG_DFL) == leave_with_42);
}
