/* What a simulated host has of its own, and what a crash, a pause and a skew do to it. */
#include "sim/stage.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void claim_names(rk_proc *self, rk_term tester) {
    rk_term name = rk_atom("store"), own = rk_text(self, rk_sim_host(self));
    check(rk_is_none(rk_whereis(self, name)) && rk_is_none(rk_table_whereis(self, name)));
    check_ok(rk_register(self, name, rk_self(self)));
    rk_table_new(self, &(rk_table_options){.name = name});
    check(rk_group_join(self, name, rk_self(self)));
    rk_send_after(self, RK_SECONDS(1), name, own);
    check_equal(self, rk_receive(self, RK_FOREVER), own);
    check_equal(self, rk_whereis(self, name), rk_self(self));
    check_equal(self, rk_group_members(self, name), rk_make(self, "[%]", rk_self(self)));
    check_equal(self, rk_tables(self), rk_make(self, "[%]", rk_table_whereis(self, name)));
    check(rk_is_none(rk_receive(self, RK_SECONDS(5))));
    rk_send(self, tester, own);
}

SEEDED_TEST(each_host_and_each_restart_has_its_own_names_tables_groups_and_timers, 5) {
    check_ok(rk_register(self, rk_atom("store"), rk_self(self)));
    rk_table_new(self, &(rk_table_options){.name = rk_atom("store")});
    rk_sim_start(self, "a", claim_names, rk_self(self), NULL);
    rk_sim_start(self, "b", claim_names, rk_self(self), NULL);
    rk_sleep(self, RK_MILLIS(500));
    rk_sim_restart(self, "a");
    check_term(self, rk_receive(self, PATIENCE), "<<\"b\">>");
    check_term(self, rk_receive(self, PATIENCE), "<<\"a\">>");
    check(!rk_sim_host(self) && rk_length(rk_tables(self)) == 1);
}

static int cleaned;

static void count_cleanup(rk_proc *self, void *unused) {
    cleaned++;
}

static void count_terminate(rk_proc *self, rk_term reason, void *state) {
    cleaned++;
}

static void unwinder(rk_proc *self, rk_term arg) {
    rk_unwind_on_kill(self, true);
    rk_receive(self, RK_FOREVER);
    cleaned++;
}

static void tidy_program(rk_proc *self, rk_term arg) {
    static const rk_server server = {.terminate = count_terminate, .cleanup = count_cleanup};
    RK_DEFER(self, count_cleanup, NULL);
    rk_trap_exits(self, true);
    rk_server_start_link(self, &server, RK_NIL);
    rk_spawn(self, unwinder, arg);
    rk_expect(self, RK_FOREVER, "stop");
}

SEEDED_TEST(a_crash_runs_no_clean_up_and_the_end_of_a_program_does, 5) {
    cleaned = 0;
    rk_term pid = rk_sim_start(self, "a", tidy_program, RK_NIL, NULL), ref = rk_monitor(self, pid);
    rk_sleep(self, RK_SECONDS(1));
    rk_sim_crash(self, "a");
    check_int(runtime_stats(self).processes, 1);
    check(rk_expect(self, PATIENCE, "{'DOWN', %, process, _, noconnection}", ref));
    check_int(cleaned, 0);
    check(rk_is_none(rk_sim_spawn(self, "a", wait_for_ever, RK_NIL)));
    pid = rk_sim_restart(self, "a");
    rk_sleep(self, RK_SECONDS(1));
    rk_send(self, pid, rk_atom("stop"));
    rk_sleep(self, RK_SECONDS(1));
    check_int(runtime_stats(self).processes, 1);
    check_int(cleaned, 3);
}

static void ticker(rk_proc *self, rk_term tester) {
    rk_send_every(self, RK_SECONDS(1), rk_self(self), RK_NIL);
    for (;;) {
        rk_receive(self, RK_FOREVER);
        rk_send(self, tester, rk_int(self, rk_now()));
    }
}

static int ticks_in(rk_proc *self, rk_time time, int64_t *latest) {
    int count = 0;
    for (time = rk_deadline(time); rk_expect(self, time, "%", latest);)
        count++;
    return count;
}

SEEDED_TEST(a_paused_host_does_nothing_and_then_catches_up, 3) {
    int64_t latest;
    rk_term pid = rk_sim_start(self, "a", ticker, rk_self(self), NULL);
    check_int(ticks_in(self, RK_SECONDS(2.5), &latest), 2);
    rk_sim_pause(self, "a");
    rk_send(self, pid, RK_NIL);
    check_int(ticks_in(self, RK_SECONDS(10), &latest), 0);
    rk_sim_resume(self, "a");
    check_int(ticks_in(self, RK_MILLIS(1), &latest), 11);
    rk_sim_pause(self, "a"); /* which must not hold up the end of the run */
}

static void set_timer(rk_proc *self, rk_term tester) {
    rk_send_every(self, RK_SECONDS(1), tester, rk_int(self, 0));
}

SEEDED_TEST(the_timers_of_a_host_end_with_it, 1) {
    int64_t zero;
    start_idle(self, "a", NULL);
    run_on(self, "a", set_timer, rk_self(self));
    check_int(ticks_in(self, RK_SECONDS(2.5), &zero), 2);
    rk_sim_restart(self, "a");
    check_int(ticks_in(self, RK_SECONDS(10), &zero), 0);
}

SEEDED_TEST(timers_follow_a_skewed_clock, 3) {
    int64_t latest, start = rk_now();
    rk_sim_start(self, "a", ticker, rk_self(self), NULL);
    check_int(ticks_in(self, RK_SECONDS(0.5), &latest), 0);
    rk_sim_skew(self, "a", RK_SECONDS(0), 0.5);
    check_int(ticks_in(self, RK_SECONDS(0.9), &latest), 0);
    check_int(ticks_in(self, RK_SECONDS(9.1), &latest), 5);
    check_range(latest - start, RK_SECONDS(5).ns, RK_SECONDS(5.001).ns);
    rk_sim_skew(self, "a", RK_SECONDS(20), 4);
    check_int(ticks_in(self, RK_SECONDS(1), &latest), 24);
}

static void end_with(rk_proc *self, rk_term reason) {
    cleaned++;
    rk_exit(self, reason);
}

SEEDED_TEST(a_program_that_ends_in_good_order_can_respawn, 1) {
    cleaned = 0;
    rk_sim_start(self, "a", end_with, rk_make(self, "{shutdown, eio}"),
                 &(rk_sim_host_options){.respawn = true});
    rk_sleep(self, RK_MILLIS(450));
    check_int(cleaned, 5);
}

static void start_failing_host(rk_proc *self, rk_term argv) {
    rk_sim_start(self, "db", end_with, rk_atom("corrupt"), NULL);
    rk_sleep(self, RK_SECONDS(1));
}

TEST(a_program_that_fails_fails_the_run) {
    check_int(rk_main_with(0, NULL, start_failing_host, &(rk_options){.seed = 1}), 1);
    check_contains(captured_log(), "(end_with on db): the host's program ended with corrupt");
    check_int(rk_main(0, NULL, start_failing_host), 1);
    check_contains(captured_log(), "rk_sim_start: the run has no seed");
}

static void write_to_nobody(rk_proc *self, rk_term argv) {
    start_idle(self, "a", NULL);
    listen_on(self, "a", PORT, NULL);
    rk_term socket = connect_from(self, NULL, "a", PORT, NULL, PATIENCE);
    rk_sim_set_faults(self, RK_SIM_FAULT_SKEW);
    check_ok(rk_socket_write(self, socket, pattern_of(self, 1 << 20, 1), RK_FOREVER));
}

TEST(a_deadlock_on_simulated_sockets_is_reported) {
    check_int(rk_main_with(0, NULL, write_to_nobody, &(rk_options){.seed = 1}), 1);
    check_contains(captured_log(), "deadlock");
}

static void misuse(rk_proc *self, rk_term which) {
    switch (rk_int_value(which)) {
    case 0:
        start_idle(self, "a", NULL);
        break;
    case 1:
        start_idle(self, "two words", NULL);
        break;
    case 2:
        start_idle(self, "b", &(rk_sim_host_options){.address = "192.168.0.7"});
        break;
    case 3:
        start_idle(self, "b", &(rk_sim_host_options){.address = "127.0.0.2"});
        break;
    case 4:
        rk_sim_partition(self, "a", "absent");
        break;
    case 5:
        rk_sim_crash(self, "tester");
        break;
    case 6:
        rk_sim_skew(self, "a", RK_NO_WAIT, 0);
        break;
    case 7:
        rk_sim_set_rate(self, "a", RK_SIM_FAULT_LOSS, 2);
        break;
    default:
        rk_sim_set_rate(self, "a", RK_SIM_FAULT_LOSS | RK_SIM_FAULT_CRASH, 0.5);
    }
}

SEEDED_TEST(mistakes_end_the_caller_and_say_why, 1) {
    const char *expected[] = {"already a host", "letters, digits", "has the address",
                              "IPv4",           "no host",         "only a network",
                              "from 0.01",      "from 0 to 1,",    "in two calls"};
    start_idle(self, "a", &(rk_sim_host_options){.address = "192.168.0.7"});
    for (int i = 0; i < 9; i++)
        check_term_contains(self, exit_reason_of(self, misuse, rk_int(self, i)), expected[i]);
}

static void start_hosts_for_ever(rk_proc *self, rk_term arg) {
    char name[16];
    for (cleaned = 0;; cleaned++) {
        (void)snprintf(name, sizeof name, "h%d", cleaned);
        start_idle(self, name, NULL);
    }
}

SEEDED_TEST(there_is_a_limit_to_the_hosts, 1) {
    if (scaled(100) < 100)
        skip_test("ThreadSanitizer takes a megabyte for each process");
    check_term_contains(self, exit_reason_of(self, start_hosts_for_ever, RK_NIL), "system_limit");
    check_int(cleaned, 4095);
}

static void send_to(rk_proc *self, rk_term pid) {
    rk_send(self, pid, RK_NIL);
}

SEEDED_TEST(an_escape_is_reported, 1) {
    rk_term a = start_idle(self, "a", NULL);
    start_idle(self, "b", NULL);
    run_on(self, "b", send_to, rk_self(self));
    check(rk_log_flush() && !strstr(captured_log(), "escapes"));
    run_on(self, "b", send_to, a);
    check_logged("(send_to on b): the run escapes the simulation: one host signals");
    check_status(rk_fd_wait(self, STDERR_FILENO, RK_WRITABLE, RK_NO_WAIT, NULL), RK_OK);
    check_logged("escapes the simulation: it uses a real descriptor");
}

static void count_boots(rk_proc *self, rk_term counter) {
    rk_send(self, counter, rk_int(self, 1));
    rk_sleep(self, RK_FOREVER);
}

SEEDED_TEST(the_seed_crashes_a_host_at_the_rate_given_and_calm_brings_it_back, 3) {
    int64_t one;
    rk_term spared = start_idle(self, "spared", &(rk_sim_host_options){.spared = true});
    rk_sim_start(self, "a", count_boots, rk_self(self), NULL);
    rk_sim_set_rate(self, NULL, RK_SIM_FAULT_CRASH, 0.01);
    check_range(ticks_in(self, RK_SECONDS(20000), &one), 150, 250);
    rk_sim_set_rate(self, NULL, RK_SIM_FAULT_CRASH | RK_SIM_FAULT_PAUSE, 100);
    ticks_in(self, RK_SECONDS(1), &one);
    rk_sim_set_faults(self, 0);
    ticks_in(self, RK_MILLIS(1), &one);
    check_term(self, run_on(self, "a", end_with, rk_atom("up")), "up");
    check_int(ticks_in(self, RK_SECONDS(1000), &one), 0);
    check(rk_is_alive(self, spared));
}

static uint64_t drawn, taken;

static void draw(rk_proc *self) {
    drawn = rk_random(self, 0);
    taken = 0;
    for (int i = 0; i < 1000; i++) {
        check(rk_random(self, 3) < 3);
        taken += rk_sim_rarely(self, "branch");
    }
}

TEST(random_numbers_and_rare_branches_come_from_the_seed) {
    uint64_t before = 0, never = 0, often = 0;
    for (uint64_t seed = 0; seed <= 20; seed++) {
        run_as_process(draw, &(rk_options){.seed = seed});
        uint64_t first = drawn, first_taken = taken;
        run_as_process(draw, &(rk_options){.seed = seed});
        check(first != before && (drawn == first) == (seed != 0) && taken == first_taken);
        check(seed != 0 || taken == 0);
        before = first;
        never += taken == 0;
        often += taken > 50;
    }
    check(never > 1 && often > 1);
}
