/* What rk_snapshot and rk_process_snapshot say, and what the runtime logs by itself. */
#include "inspect/facts.h"

#include <stdatomic.h>
#include <string.h>

#define SECOND INT64_C(1000000000)

static atomic_bool released;
static atomic_int arrived;

static rk_term spawn_as(rk_proc *self, const char *name, rk_proc_fn *fn, rk_term arg) {
    return rk_spawn_with(self, fn, arg, &(rk_spawn_options){.name = rk_atom(name)});
}

static size_t times_logged(const char *text) {
    size_t count = 0;
    for (const char *found = captured_log(); (found = strstr(found, text)); found++)
        count++;
    return count;
}

/* One process. A seed gives these a virtual clock. */

static void picky(rk_proc *self, rk_term arg) {
    rk_expect(self, RK_SECONDS(1000), "{never, comes}");
}

PROCESS_TEST_WITH(a_receive_shows_its_pattern_and_lasts_through_other_mail, .seed = 1) {
    rk_term pid = rk_spawn(self, picky, RK_NIL);
    for (int i = 0; i < 40; i++) {
        rk_send(self, pid, rk_make(self, "{job, %}", i));
        rk_sleep(self, RK_SECONDS(1));
    }
    rk_term snapshot = snapshot_of(self, pid), messages = at(snapshot, "messages");
    check_term(self, at(snapshot, "state"), "waiting");
    check_term(self, at(snapshot, "wait"), "'receive'");
    check_term(self, at(snapshot, "pattern"), "<<\"{never, comes}\">>");
    check_term_contains(self, at(snapshot, "file"), "test_snapshot.c");
    check_range(number_at(snapshot, "age_ns"), 39 * SECOND, 41 * SECOND);
    check_range(number_at(snapshot, "timeout_ns"), 959 * SECOND, 961 * SECOND);
    check_int(number_at(snapshot, "queued"), 40);
    check_term(self, rk_head(messages), "#{text => <<\"{job,0}\">>}");
    check_int(rk_length(messages), 33);
    check_term(self, rk_head(rk_reverse(self, messages)), "#{omitted => 8}");
}

PROCESS_TEST(the_age_of_a_wait_starts_anew_after_the_runtime_was_idle) {
    rk_term pid = rk_spawn(self, echo_server, RK_NIL);
    rk_sleep(self, RK_MILLIS(500));
    int64_t before = rk_now();
    rk_send(self, pid, rk_make(self, "{%, hello}", rk_self(self)));
    rk_receive(self, RK_FOREVER);
    wait_until_blocked(self, pid);
    int64_t age = number_at(snapshot_of(self, pid), "age_ns");
    check_range(age, 0, rk_now() - before + SECOND / 4);
}

STRESSED_TEST(links_monitors_and_timers_are_listed_and_the_rest_counted) {
    rk_term me = rk_self(self), watched = spawn_as(self, "watched", wait_for_ever, RK_NIL);
    for (int i = 0; i < 300; i++)
        rk_spawn_link(self, wait_for_ever, RK_NIL);
    rk_monitor(self, rk_atom("watched"));
    rk_send_every(self, RK_SECONDS(500), me, rk_make(self, "{tick, 1}"));
    rk_term snapshot = snapshot_of(self, me), timer = rk_head(at(snapshot, "timers"));
    check_int(rk_length(at(snapshot, "links")), 33);
    check_term(self, rk_head(rk_reverse(self, at(snapshot, "links"))), "#{omitted => 268}");
    check_equal(self, at(snapshot, "monitors"),
                rk_make(self, "[#{pid => %, label => <<\"watched\">>}]", watched));
    check_equal(self, at(rk_head(at(snapshot_of(self, watched), "monitored_by")), "pid"), me);
    check_term(self, at(timer, "text"), "<<\"{tick,1}\">>");
    check_int(number_at(timer, "period_ns"), 500 * SECOND);
    check_range(number_at(timer, "due_ns"), 300 * SECOND, 501 * SECOND);
}

static void sleeps(rk_proc *self, rk_term arg) {
    rk_sleep(self, RK_FOREVER);
}

PROCESS_TEST_WITH(messages_in_lanes_are_shown, .lanes = RK_LANES_ON) {
    rk_term pid = rk_spawn(self, sleeps, RK_NIL);
    rk_send(self, pid, rk_atom("hello"));
    check_term(self, at(snapshot_of(self, pid), "messages"), "[#{text => <<\"hello\">>}]");
}

static void snapshots_a_name(rk_proc *self, rk_term arg) {
    snapshot_of(self, arg);
}

PROCESS_TEST(a_process_that_has_ended_is_refused_and_a_name_is_a_mistake) {
    rk_term pid = rk_spawn(self, wait_for_ever, RK_NIL), snapshot;
    rk_monitor(self, pid);
    rk_kill(self, pid);
    rk_receive(self, RK_FOREVER);
    check_status(rk_process_snapshot(self, pid, &snapshot), RK_NOPROC);
    check_term_contains(self, exit_reason_of(self, snapshots_a_name, rk_atom("a")), "badarg");
}

static void looks_at_itself(rk_proc *self, rk_term ended) {
    rk_term snapshot;
    check_status(rk_process_snapshot(self, ended, &snapshot), RK_NOPROC);
    check(rk_length(at(rk_snapshot(self, NULL), "groups")) > 0);
    rk_exit(self, at(snapshot_of(self, rk_self(self)), "flags"));
}

STRESSED_TEST(a_compact_process_has_its_snapshot_taken_by_another) {
    rk_term ended = rk_spawn(self, wait_for_ever, RK_NIL), ref, flags;
    rk_monitor(self, ended);
    rk_kill(self, ended);
    rk_receive(self, RK_FOREVER);
    rk_spawn_with(self, looks_at_itself, ended,
                  &(rk_spawn_options){.compact = true, .monitor = &ref});
    check(rk_expect(self, RK_FOREVER, "{'DOWN', _, _, _, %}", &flags));
    check_term(self, flags, "[compact]");
}

/* The whole PE */

PROCESS_TEST(like_processes_are_one_group_whatever_their_labels) {
    long count = scaled(3000);
    for (long i = 0; i < count; i++) {
        char label[32];
        (void)snprintf(label, sizeof label, "session %ld", i);
        rk_spawn_with(self, sleeps, RK_NIL, &(rk_spawn_options){.label = label});
    }
    rk_term snapshot;
    wait_until(self, number_at(rk_head(at(snapshot = rk_snapshot(self, NULL), "pes")), "waiting") >=
                         count);
    check_range(rk_length(at(snapshot, "groups")), 2, 6);
    check_range(rk_length(at(snapshot, "processes")), 4, 18);
    check_term(self, at(snapshot, "findings"), "[]");
    snapshot = rk_snapshot(self, &(rk_snapshot_options){.all_processes = true});
    check_int(rk_length(at(snapshot, "processes")), count + 1);
}

static void leaves(rk_proc *self, rk_term arg) {}

static const rk_supervisor top = {
    .children = RK_CHILDREN({.id = "stays", .run = sleeps},
                            {.id = "leaves", .run = leaves, .restart = RK_TRANSIENT})};

PROCESS_TEST_WITH(the_tree_and_the_tables_are_listed, .seed = 1) {
    rk_term supervisor = rk_supervisor_start_link(self, &top, RK_NONE);
    rk_table_put(self, rk_table_new(self, &(rk_table_options){.name = rk_atom("stock")}), RK_NIL,
                 RK_NIL);
    rk_sleep(self, RK_SECONDS(1));
    rk_term snapshot = rk_snapshot(self, &(rk_snapshot_options){.tree = true});
    rk_term child = item_with(self, at(snapshot, "processes"), "label", "<<\"sleeps\">>");
    check_equal(self, at(child, "supervisor"), supervisor);
    check_equal(self, at(snapshot, "children"),
                rk_make(self,
                        "[#{supervisor => %, id => <<\"stays\">>, pid => %, restarting => false},"
                        " #{supervisor => %, id => <<\"leaves\">>, restarting => false}]",
                        supervisor, at(child, "pid"), supervisor));
    rk_term table = item_with(self, at(snapshot, "tables"), "name", "<<\"stock\">>");
    check_int(number_at(table, "size"), 1);
    check_equal(self, at(table, "owner"), rk_self(self));
}

/* Findings */

static void calls_when_told(rk_proc *self, rk_term arg) {
    rk_term other;
    rk_expect(self, RK_FOREVER, "{call, %}", &other);
    rk_exit(self, rk_int(self, rk_call(self, other, RK_NIL, RK_FOREVER, NULL)));
}

static void floods_when_told(rk_proc *self, rk_term arg) {
    rk_term other;
    rk_expect(self, RK_FOREVER, "{call, %}", &other);
    for (arrived++; arrived < rk_int_value(arg);)
        rk_yield(self);
    for (;;)
        rk_send(self, other, RK_NIL);
}

/* Returns the list of the members. */
static rk_term make_ring(rk_proc *self, rk_proc_fn *fn, int count, size_t bound) {
    rk_term ring = RK_NIL;
    for (int i = 0; i < count; i++)
        ring = rk_cons(self,
                       rk_spawn_with(self, fn, rk_int(self, count),
                                     &(rk_spawn_options){.mailbox.max_count = bound}),
                       ring);
    rk_term before = rk_head(rk_reverse(self, ring));
    RK_FOR_EACH(pid, ring) {
        rk_send(self, before, rk_make(self, "{call, %}", pid));
        before = pid;
    }
    return ring;
}

static void check_same_members(rk_proc *self, rk_term finding, rk_term ring) {
    check_equal(self, rk_sort(self, at(finding, "pids")), rk_sort(self, ring));
}

PROCESS_TEST(cycles_of_calls_and_of_full_mailboxes_are_found_and_logged_once) {
    rk_term calls = make_ring(self, calls_when_told, 100, 0);
    check_same_members(self, await_finding(self, "cycle"), calls);
    rk_term floods = make_ring(self, floods_when_told, 3, 2);
    rk_send_every(self, RK_MILLIS(10), rk_head(calls), RK_NIL); /* which keeps waking it */
    check_logged("a cycle of calls has lasted");
    check_logged("and so on, through 100 processes");
    check_logged("a cycle of full mailboxes has lasted");
    rk_term findings = at(rk_snapshot(self, NULL), "findings");
    check_same_members(self, item_with(self, findings, "count", "3"), floods);
    make_ring(self, calls_when_told, 2, 0);
    wait_until(self, times_logged("a cycle of") >= 3);
    check_int(times_logged("through 100 processes"), 1);
}

static rk_result asks_its_supervisor(rk_proc *self, rk_term arg, void *state) {
    rk_term children;
    return RK_STOP(rk_int(self, rk_supervisor_which_children(self, rk_atom("top"), &children)));
}

static const rk_server asking = {.init = asks_its_supervisor};
static const rk_supervisor of_asking = {.children = RK_CHILDREN({.id = "a", .server = &asking})};

static void starts_a_deadlock(rk_proc *self, rk_term arg) {
    rk_term pid;
    (void)!(rk_supervisor_start(self, &of_asking, RK_NONE,
                                &(rk_spawn_options){.name = rk_atom("top")}, &pid));
}

TEST(a_program_that_can_only_wait_names_its_cycle_as_it_ends) {
    char *argv[] = {(char[]){"test"}, NULL};
    check_int(rk_main(1, argv, starts_a_deadlock), 1);
    check_logged("a cycle of calls: top <");
    check_logged("waits for a reply from asking <");
}

static void waits_past_other_mail(rk_proc *self, rk_term arg) {
    rk_send(self, rk_self(self), rk_atom("other"));
    rk_expect(self, RK_FOREVER, "{never, comes}");
}

TEST(a_seeded_receive_that_turns_mail_down_waits_and_is_reported) {
    char *argv[] = {(char[]){"test"}, NULL};
    check_int(rk_main_with(1, argv, waits_past_other_mail, &(rk_options){.seed = 1}), 1);
    check_logged("waits for {never, comes} at ");
}

static rk_result answer(rk_proc *self, rk_term request, rk_term from, void *state) {
    return RK_REPLY(request);
}

static rk_result pass_on(rk_proc *self, rk_term next, rk_term from, void *state) {
    check_ok(rk_call(self, next, next, RK_FOREVER, NULL));
    return RK_REPLY(next);
}

static void keeps_calling(rk_proc *self, rk_term servers) {
    for (arrived++; !released;)
        check_ok(rk_call(self, rk_element(servers, 0), rk_element(servers, 1), RK_FOREVER, NULL));
    arrived--;
}

PROCESS_TEST(a_busy_chain_of_calls_is_no_finding) {
    static const rk_server last = {.handle_call = answer}, middle = {.handle_call = pass_on};
    rk_term servers = rk_make(self, "{%, %}", rk_server_start_link(self, &middle, RK_NONE),
                              rk_server_start_link(self, &last, RK_NONE));
    for (int i = 0; i < 8; i++)
        rk_spawn(self, keeps_calling, servers);
    wait_until(self, arrived == 8);
    for (int i = 0; i < 2; i++)
        check(
            rk_is_none(item_with(self, at(rk_snapshot(self, NULL), "findings"), "kind", "cycle")));
    released = true;
    wait_until(self, arrived == 0);
}

PROCESS_TEST_WITH(long_waits_for_one_process_are_one_finding_that_says_what_it_does, .seed = 1) {
    rk_term server = spawn_as(self, "deaf", picky, RK_NIL);
    for (int i = 0; i < 5; i++)
        rk_send(self, rk_spawn(self, calls_when_told, RK_NIL), rk_make(self, "{call, %}", server));
    rk_sleep(self, RK_MILLIS(900));
    check_term(self, at(rk_snapshot(self, NULL), "findings"), "[]");
    rk_term finding = await_finding(self, "long_wait");
    check_int(number_at(finding, "count"), 5);
    check_term_contains(self, at(finding, "text"), "wait for a reply from deaf <");
    check_term_contains(self, at(finding, "text"), "which waits for {never, comes} at ");
    check_term_contains(self, at(await_finding(self, "skipped_messages"), "text"), "with 5 queued");
}

PROCESS_TEST(a_long_mailbox_is_told_from_one_that_grows) {
    rk_term pid = rk_spawn(self, sleeps, RK_NIL);
    for (int i = 0; i < 999; i++)
        rk_send(self, pid, RK_NIL);
    check_term(self, at(rk_snapshot(self, NULL), "findings"), "[]");
    rk_send(self, pid, RK_NIL);
    check_term_contains(self, at(await_finding(self, "long_mailbox"), "text"),
                        "has 1,000 messages");
    rk_send_every(self, RK_MILLIS(1), pid, RK_NIL);
    check_equal(self, at(await_finding(self, "growing_mailbox"), "pids"),
                rk_make(self, "[%]", pid));
}

static OUT_OF_LINE void compute(void) {
    for (arrived++; !released;) {
    }
}

static void computes(rk_proc *self, rk_term arg) {
    compute();
    KEEP_FRAME();
}

PROCESS_TEST_WITH(a_long_stretch_is_logged_with_its_backtrace, .long_stretch = RK_MILLIS(20)) {
    need_thread_backtraces();
    spawn_as(self, "hog", computes, RK_NIL);
    check_logged("(hog): long stretch");
    check_logged("at computes (");
    released = true;
}

TEST(an_attached_thread_gets_its_snapshot_while_every_scheduler_is_stuck) {
    rk_runtime *runtime;
    rk_proc *self;
    check_ok(rk_start(&(rk_options){.schedulers = 1, .spare_threads = 1}, &runtime));
    check_ok(rk_attach(runtime, &self));
    for (int i = 0; i < 6; i++)
        rk_spawn(self, computes, RK_NIL);
    rk_term findings;
    do
        findings = at(rk_snapshot(self, NULL), "findings");
    while (rk_is_nil(findings));
    check_term(self, at(rk_head(findings), "kind"), "stuck_in_c");
    check_term_contains(self, at(rk_head(findings), "text"), "computes <");
    check(arrived < 6);
    released = true;
    rk_detach(self);
    rk_stop(runtime, 0);
    check_int(rk_join(runtime), 0);
}

/* Names and priorities */

PROCESS_TEST(a_supervisor_is_called_one_wherever_it_is_named) {
    static const rk_supervisor childless = {0};
    rk_term pid = rk_supervisor_start_link(self, &childless, RK_NONE);
    check_string(stats_of(self, pid).label, "supervisor");
    rk_term links = at(snapshot_of(self, rk_self(self)), "links");
    check_equal(self, at(item_with(self, links, "label", "<<\"supervisor\">>"), "pid"), pid);
}

PROCESS_TEST(a_priority_is_shown) {
    check_int(stats_of(self, rk_self(self)).priority, RK_PRIORITY_NORMAL);
    check_term(self, at(snapshot_of(self, rk_self(self)), "priority"), "normal");
    rk_set_priority(self, RK_PRIORITY_LOW);
    check_int(stats_of(self, rk_self(self)).priority, RK_PRIORITY_LOW);
    check_term(self, at(snapshot_of(self, rk_self(self)), "priority"), "low");
    rk_set_priority(self, RK_PRIORITY_HIGH);
    rk_term group = item_with(self, at(rk_snapshot(self, NULL), "groups"), "priority", "high");
    check_equal(self, rk_head(at(group, "pids")), rk_self(self));
}
