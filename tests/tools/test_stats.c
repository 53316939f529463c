/* Totals and findings, on logs whose every event is chosen. */
#include "support/shell.h"
#include "tools/forge.h"

#include <string.h>

#define MS 1000000

static forge *log_file;

static void start(const char *head) {
    enter_scratch_dir();
    log_file = forge_open("log", head);
}

static uint64_t spawn(uint64_t slot, const char *label) {
    FORGE(log_file, process_spawn, forge_pid(slot), 0, forge_string(log_file, label));
    return forge_pid(slot);
}

static void run_for(uint64_t pid, int64_t ns, enum rk__block_cause cause) {
    FORGE(log_file, schedule_run, pid, 0);
    log_file->time += ns;
    FORGE(log_file, schedule_block, pid, cause);
}

static void collect_for(uint64_t pid, int64_t ns) {
    FORGE(log_file, gc_begin, pid, false);
    log_file->time += ns;
    FORGE(log_file, gc_end, pid, false, 1024, 0, 3072, 65536, 2048, 0);
}

/* The output on one line, with single spaces, since paragraphs are wrapped. */
static const char *stats(const char *options) {
    if (log_file)
        forge_close(log_file);
    log_file = NULL;
    return shell("rookery stats %s log | tr -s '\\n ' ' '", options);
}

TEST(time_is_split_between_states_and_a_healthy_run_has_no_finding) {
    start("program demo\nschedulers 1\n");
    uint64_t server = spawn(1, "server"), client = spawn(2, "client");
    FORGE(log_file, schedule_ready, server);
    FORGE(log_file, signal_send, client, server, 1, 16);
    run_for(client, 2 * MS, RK_BLOCK_RECEIVE);
    FORGE(log_file, schedule_run, server, 0);
    FORGE(log_file, signal_receive, server, 1, 0);
    log_file->time += 3 * MS;
    collect_for(server, MS);
    log_file->time += 2 * MS;
    FORGE(log_file, schedule_block, server, RK_BLOCK_RECEIVE);
    FORGE(log_file, schedule_sleep, 0);
    log_file->time += 2 * MS;
    const char *text = stats("");
    check_contains(text, "demo: 12 events in 10.0 ms");
    check_contains(text, "Nothing stands out.");
    check_contains(text, "<0.1.1> server 5.00 ms 2.00 ms 1.00 ms 0 1 1 2.00 KiB <0.2.1> client "
                         "2.00 ms 0 ns 0 ns 1 0 0 ");
    check_contains(text, "hand-offs 0 80% 20% 2 0 0");
    check_contains(stats("--from 2ms --to 4ms"), "<0.1.1> server 2.00 ms 0 ns 0 ns 0 1 0 ");
}

TEST(a_mailbox_that_is_never_read_is_found) {
    start("");
    uint64_t sink = spawn(1, "logger");
    for (uint64_t i = 1; i <= 25000; i++)
        FORGE(log_file, signal_send, forge_pid(2), sink, i, 8);
    const char *text = stats("");
    check_contains(text, "!! The mailbox of logger <0.1.1> grew to 25,000 messages");
    check_contains(text, "never caught up. Try: Bound it with mailbox.max_count");
    check(!strstr(stats("--kind signal_send"), "mailbox"));
}

TEST(a_receiver_that_works_through_a_batch_is_still_falling_behind) {
    start("");
    uint64_t sink = spawn(1, "logger");
    for (uint64_t i = 0; i < 6000; i++)
        FORGE(log_file, signal_send, forge_pid(2), sink, 0, 8);
    for (uint64_t left = 6000; left-- > 0;) {
        FORGE(log_file, signal_receive, sink, 0, left);
        FORGE(log_file, signal_send, forge_pid(2), sink, 0, 8);
        FORGE(log_file, signal_send, forge_pid(2), sink, 0, 8);
    }
    check_contains(stats(""), "!! The mailbox of logger <0.1.1> grew to 12,000 messages");
}

TEST(time_lost_to_collection_is_found) {
    start("schedulers 1\n");
    uint64_t pid = spawn(1, "parser");
    FORGE(log_file, schedule_run, pid, 0);
    for (int i = 0; i < 30; i++) {
        log_file->time += MS;
        collect_for(pid, i ? MS : 61 * MS);
    }
    const char *text = stats("");
    check_contains(text, "!! Collection took 90.0 ms, which is 75% of the busy time parser spent");
    check_contains(text, "heap.min_size = 256 KiB");
    check_contains(text, "One collection stopped parser <0.1.1> for 61.0 ms");
    check(!strstr(text, "without giving way"));
}

TEST(a_larger_heap_is_not_advised_when_everything_survives) {
    start("");
    FORGE(log_file, gc_begin, forge_pid(1), true);
    log_file->time += 30 * MS;
    FORGE(log_file, gc_end, forge_pid(1), true, 2000, 0, 0, 1000, 2000, 1000);
    check_contains(stats(""), "Try: Most of what it allocates survives");
}

TEST(each_slice_is_a_pause_and_all_of_them_are_one_collection) {
    start("");
    for (int i = 1; i <= 100; i++) {
        FORGE(log_file, gc_slice_begin, forge_pid(1), true);
        log_file->time += 2 * MS;
        FORGE(log_file, gc_slice_end, forge_pid(1), true, i == 100, 0, 0, 1 << 20, 0);
        log_file->time += MS;
    }
    const char *text = stats("");
    check_contains(text, "Collections: 0 minor, 1 major, 100 slices; longest pause 2.00 ms");
    check_contains(text, "Collection took 200 ms");
    check(!strstr(text, "One collection stopped"));
}

TEST(a_hog_and_the_cores_that_it_leaves_idle_are_found) {
    start("schedulers 4\n");
    run_for(spawn(1, "cruncher"), 300 * MS, RK_BLOCK_EXIT);
    run_for(spawn(2, "cruncher"), 100 * MS, RK_BLOCK_EXIT);
    const char *text = stats("");
    check_contains(text, "cruncher <0.1.1> ran for 300 ms without giving way");
    check_contains(text, "The same goes for 1 more with that label.");
    check_contains(
        text, "Cores were idle: on average 1.0 of 4 had work cruncher <0.1.1> was busy for 75%");
    check_contains(text, "By label label processes running runnable collecting sent received top "
                         "queue cruncher 2 400 ms");
    check(!strstr(stats("--pid cruncher"), "idle"));
}

TEST(a_gap_in_the_log_is_not_taken_for_a_hog) {
    start("schedulers 1\n");
    uint64_t pid = spawn(1, "innocent");
    FORGE(log_file, schedule_run, pid, 0);
    log_file->time += MS;
    forge_round(log_file);
    run_for(pid, 500 * MS, RK_BLOCK_RECEIVE);
    log_file->mark.lost = 1234;
    forge_round(log_file);
    FORGE(log_file, schedule_run, pid, 0);
    FORGE(log_file, runtime_mask, RK_KIND_gc);
    log_file->time += 500 * MS;
    const char *text = stats("");
    check(!strstr(text, "without giving way"));
    check_contains(text, "could not deliver 1,234 events");
}

TEST(nothing_runs_or_queues_for_ever_after_a_gap) {
    start("schedulers 1\n");
    FORGE(log_file, schedule_run, spawn(1, "threaded"), 1);
    FORGE(log_file, schedule_ready, spawn(2, "queued"));
    log_file->time += MS;
    forge_round(log_file);
    FORGE(log_file, schedule_run, spawn(3, "relieved"), 0);
    FORGE(log_file, schedule_hand_off, 0, forge_pid(3));
    log_file->time += MS;
    log_file->mark.lost = 3;
    forge_round(log_file);
    log_file->time += 500 * MS;
    const char *text = stats("");
    check_contains(text, "<0.1.1> threaded 0 ns 0 ns");
    check_contains(text, "<0.2.1> queued 0 ns 0 ns");
    check_contains(text, "<0.3.1> relieved 0 ns 0 ns");
}

TEST(a_run_whose_end_was_lost_stops_when_the_next_begins) {
    start("schedulers 1\n");
    FORGE(log_file, schedule_run, spawn(1, "first"), 0);
    log_file->time += MS;
    run_for(spawn(2, "second"), 5 * MS, RK_BLOCK_RECEIVE);
    check_contains(stats(""), "<0.1.1> first 1.00 ms");
}

TEST(waiting_and_saturation_are_told_apart) {
    start("schedulers 1\n");
    run_for(spawn(1, "sleeper"), MS, RK_BLOCK_SLEEP);
    log_file->time += 99 * MS;
    check_contains(stats(""),
                   "The program mostly waits Its processes ran for 1.00 ms out of 100 ms.");
    start("schedulers 1\n");
    for (uint64_t i = 0; i < 100; i++)
        run_for(forge_pid(i % 10), MS, RK_BLOCK_PREEMPTED);
    check_contains(stats(""), "Every core was busy");
}

TEST(a_backlog_does_not_count_as_drained_when_its_owner_ends) {
    start("");
    uint64_t sink = spawn(1, "logger");
    for (uint64_t i = 1; i <= 10000; i++)
        FORGE(log_file, signal_send, forge_pid(2), sink, i, 8);
    FORGE(log_file, process_exit, sink, forge_string(log_file, "shutdown"));
    check_contains(stats(""), "It took 0 in all, and never caught up.");
}

TEST(a_mailbox_that_has_a_bound_is_not_told_to_get_one) {
    start("");
    uint64_t sink = spawn(1, "logger");
    for (uint64_t i = 1; i <= 10000; i++)
        FORGE(log_file, signal_send, forge_pid(2), sink, i, 8);
    run_for(forge_pid(2), 1, RK_BLOCK_MAILBOX_FULL);
    FORGE(log_file, signal_send, forge_pid(2), sink, 0, 8);
    check_contains(stats(""), "Try: Senders waited at its bound.");
}

TEST(a_process_on_its_own_thread_is_no_hog) {
    start("schedulers 2\n");
    FORGE(log_file, schedule_run, spawn(1, "reader"), 2);
    log_file->time += 500 * MS;
    const char *text = stats("");
    check(!strstr(text, "without giving way"));
    check_contains(text, "That includes waits in system calls");
}

TEST(cores_are_not_idle_while_processes_queue_for_them) {
    start("schedulers 2\n");
    for (uint64_t i = 0; i < 100; i++)
        FORGE(log_file, schedule_ready, forge_pid(i));
    for (uint64_t i = 0; i < 100; i++) {
        run_for(forge_pid(i), MS, RK_BLOCK_RECEIVE);
        log_file->time += MS;
    }
    check_contains(stats(""), "Every core was busy");
}

TEST(a_short_burst_does_not_hide_idle_cores) {
    start("schedulers 2\n");
    for (uint64_t i = 0; i < 1000; i++)
        FORGE(log_file, schedule_ready, forge_pid(i));
    for (uint64_t i = 0; i < 1000; i++)
        run_for(forge_pid(i), MS / 100, RK_BLOCK_RECEIVE);
    for (uint64_t i = 0; i < 500; i++)
        run_for(forge_pid(i % 2), MS, RK_BLOCK_RECEIVE);
    check_contains(stats(""), "on average 1.0 of 2 had work Processes mostly took turns");
}

TEST(work_that_no_scheduler_takes_is_found) {
    start("schedulers 2\n");
    FORGE(log_file, schedule_sleep, 1);
    FORGE(log_file, schedule_ready, forge_pid(2));
    run_for(forge_pid(1), 200 * MS, RK_BLOCK_RECEIVE);
    check_contains(stats(""), "while schedulers slept On average there was work for 2.0 cores, "
                              "and 1.0 did it.");
}

TEST(a_thread_that_the_system_paused_is_no_hog) {
    start("schedulers 1\n");
    run_for(spawn(1, "innocent"), 200 * MS, RK_BLOCK_RECEIVE);
    run_for(spawn(2, "guilty"), 300 * MS, RK_BLOCK_RECEIVE);
    FORGE(log_file, meter_summary, forge_string(log_file, "rookery_core_wait_ns"), 5,
          forge_real(250.0 * MS), 0, 0, forge_real(190.0 * MS));
    const char *text = stats("");
    check_contains(text, "waiting for cores On average 0.5 of its threads");
    check_contains(text, "guilty <0.2.1> ran for 300 ms");
    check(!strstr(text, "innocent <0.1.1> ran for"));
}

TEST(a_time_past_the_end_is_pointed_out) {
    start("");
    run_for(spawn(1, "brief"), 2 * MS, RK_BLOCK_EXIT);
    check_contains(stats("--from 1s 2>&1"), "past the end of the run, which is at 2.00 ms");
    check(!strstr(stats("--from 1ms 2>&1"), "past the end"));
}

TEST(copying_backpressure_stalls_and_failures_are_found) {
    start("");
    uint64_t pid = spawn(1, "uploader");
    for (int i = 0; i < 300; i++) {
        FORGE(log_file, signal_send, pid, 0, 0, 1 << 20);
        run_for(pid, 1, RK_BLOCK_MAILBOX_FULL);
    }
    FORGE(log_file, runtime_stack_stall, pid, forge_pid(2));
    FORGE(log_file, process_exit, pid, forge_string(log_file, "badarg"));
    FORGE(log_file, process_exit, forge_pid(2), forge_string(log_file, "normal"));
    FORGE(log_file, runtime_stop, 0);
    FORGE(log_file, process_exit, forge_pid(3), forge_string(log_file, "killed"));
    const char *text = stats("");
    check_contains(text, "uploader copied 300 MiB in messages");
    check_contains(text, "uploader waited 300 times for room");
    check_contains(text, "uploader <0.1.1> could not run while another process held its stack");
    check_contains(
        text,
        "1 process ended abnormally The commonest reason was badarg, first seen in uploader.");
}

TEST(the_busiest_is_found_among_many_that_have_ended) {
    start("schedulers 1\n");
    uint64_t label = forge_string(log_file, "job"), best = random_below(20000);
    for (uint64_t i = 0; i < 20000; i++) {
        uint64_t pid = forge_pid(1) + (i << 8);
        FORGE(log_file, process_spawn, pid, 0, label);
        run_for(pid, i == best ? 7 * MS : (int64_t)random_below(MS), RK_BLOCK_EXIT);
    }
    char expected[100];
    (void)snprintf(expected, sizeof expected, "top queue <0.1.%d> job 7.00 ms", (int)best + 1);
    check_contains(stats("--top 1"), expected);
    check_contains(stats(""), "job 20,000 ");
}

TEST(a_program_that_waits_for_replies_is_not_called_idle) {
    start("schedulers 1\n");
    run_for(spawn(1, "accounts"), MS, RK_BLOCK_CALL);
    run_for(spawn(2, "idler"), MS, RK_BLOCK_RECEIVE);
    log_file->time += 899 * MS;
    const char *text = stats("");
    check_contains(text, "accounts <0.1.1> waited 900 ms for another process");
    check_contains(text, "`rookery dump --pid '<0.1.1>' log`");
    check(!strstr(text, "mostly waits") && !strstr(text, "idler <0.2.1> waited"));
}

TEST(a_failure_during_shutdown_counts_unless_it_is_a_kill) {
    start("");
    FORGE(log_file, process_exit, spawn(1, "main"), forge_string(log_file, "badarg"));
    FORGE(log_file, runtime_stop, 1);
    FORGE(log_file, process_exit, spawn(2, "linked"), forge_string(log_file, "badarg"));
    FORGE(log_file, process_exit, spawn(3, "other"), forge_string(log_file, "killed"));
    const char *text = stats("");
    check_contains(text, "2 processes ended abnormally");
    check_contains(text, "Shutdown killed 1 more");
}

TEST(a_pe_that_is_lost_is_found_unless_it_was_asked_to_end) {
    start("pe_count 3\n");
    FORGE(log_file, runtime_pe_lost, 1); /* as release 1.0 gives it */
    FORGE(log_file, runtime_pe_end, 3, 0, 9, true);
    FORGE(log_file, runtime_pe_lost, 3, forge_string(log_file, "killed"));
    FORGE(log_file, runtime_pe_end, 6, 0, 9, true);
    FORGE(log_file, runtime_pe_lost, 6, forge_string(log_file, "timeout"));
    FORGE(log_file, runtime_stop, 0);
    FORGE(log_file, runtime_pe_lost, 2);
    const char *text = stats("");
    check_contains(text, "!! PE 1 died at 0 ns It was lost to the others,");
    check_contains(text, "!! PE 6 died at 0 ns It stopped answering");
    check(!strstr(text, "PE 2") && !strstr(text, "PE 3"));
}

static void see(uint64_t pid, enum rk__block_cause cause, uint64_t awaited, int64_t age) {
    FORGE(log_file, snapshot_process, pid, 0, RK_SEEN_WAITING, cause, awaited, (uint64_t)age);
}

TEST(a_process_that_a_whole_snapshot_lacks_has_ended) {
    for (uint64_t claimed = 1; claimed <= 2; claimed++) {
        start("");
        uint64_t stays = spawn(1, "stays"), ghost = spawn(2, "ghost");
        run_for(ghost, 0, RK_BLOCK_CALL);
        FORGE(log_file, snapshot_begin, 1);
        run_for(spawn(3, "newcomer"), 0, RK_BLOCK_CALL);
        see(stays, RK_BLOCK_CALL, 0, 0);
        FORGE(log_file, snapshot_end, claimed); /* the second lacks one that it counts */
        log_file->time += 6000LL * MS;
        const char *text = stats("");
        check_contains(text, "stays <0.1.1> waited");
        check_contains(text, "newcomer <0.3.1> waited");
        check_int(strstr(text, "ghost <0.2.1> waited") != NULL, claimed == 2);
    }
}

TEST(a_cycle_counts_once_it_has_lasted_and_may_span_pes) {
    for (int snapshots = 1; snapshots <= 2; snapshots++) {
        start("pe_count 2\n");
        forge *home = log_file, *far = log_file = forge_open("far", "pe 1\npe_count 2\n");
        uint64_t c = spawn(3, "c");
        FORGE(far, snapshot_begin, 1);
        see(c, RK_BLOCK_MAILBOX_FULL, rk__pid_field(forge_pid(1), 0), 500 * MS);
        FORGE(far, snapshot_end, 1);
        forge_close(far);
        log_file = home;
        uint64_t a = spawn(1, "a"), b = spawn(2, "b"), bystander = spawn(4, "bystander");
        for (int i = 0; i < snapshots; i++) {
            home->time += MS;
            FORGE(home, snapshot_begin, 1);
            see(a, RK_BLOCK_CALL, b, 0);
            see(b, RK_BLOCK_CALL, rk__pid_field(c, 1), 500 * MS);
            see(bystander, RK_BLOCK_CALL, a, 500 * MS);
            FORGE(home, snapshot_end, 3);
        }
        const char *text = stats("far");
        check_int(strstr(text, "a <0.1.1> calls b <0.2.1>, which calls c <1.3.1>, which waits for "
                               "room at the first.") != NULL,
                  snapshots == 2);
    }
}

TEST(a_log_that_stops_short_tells_of_a_death_that_no_event_does) {
    start("pe_count 2\n");
    forge *far = forge_open("far", "pe 1\npe_count 2\n");
    far->time = 3 * MS;
    forge_round(far);
    check(fflush(far->file) == 0);
    check_contains(stats("far"), "!! PE 1 died at 3.00 ms It left its log unfinished");
    check(!strstr(stats("--to 1ms far"), "died"));
    check_contains(shell("rookery stats far"), "The program was killed, or is still running");
    forge_close(far);
}
