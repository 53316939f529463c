/* test_log_queue.c: a log whose output is slow, stalled or closed holds nobody up, and accounts for
 * every entry. Where logging blocks, these tests hang. */
#include "support/signals.h"

#include <fcntl.h>
#include <regex.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ENTRIES = 3000, /* of a kilobyte each, which is more than the queue holds */
    NO_RATE_LIMIT = 1000000000
};

static int reader;

static void pipe_stderr(void) {
    int ends[2];
    check(signal(SIGPIPE, SIG_DFL) != SIG_ERR && pipe(ends) == 0);
    check(dup2(ends[1], STDERR_FILENO) == STDERR_FILENO && close(ends[1]) == 0);
    reader = ends[0];
}

static void stall_stderr(void) {
    pipe_stderr();
    check(fcntl(STDERR_FILENO, F_SETFL, O_NONBLOCK) == 0);
    while (write(STDERR_FILENO, "\n", 1) == 1) {
    }
    check(fcntl(STDERR_FILENO, F_SETFL, 0) == 0);
}

static void crashes(rk_proc *self, rk_term arg) {
    rk_assert_match(self, arg, "never");
}

static void outlives_a_crash(rk_proc *self) {
    check_term_contains(self, exit_reason_of(self, crashes, RK_NIL), "badmatch");
}

TEST(a_closed_standard_error_raises_no_signal) {
    pipe_stderr();
    close(reader);
    run_as_process(outlives_a_crash, NULL);
    rk_runtime *runtime;
    check_status(rk_start(&(rk_options){.max_atoms = 1}, &runtime), RK_INVALID);
}

static void flood(rk_proc *self) {
    for (int i = 0; i < ENTRIES; i++)
        rk_log(self, RK_LOG_INFO, rk_make(self, "#{n => %}", i), "entry %d %990s", i, "");
}

static void flood_then_read(rk_proc *self) {
    flood(self);
    FILE *output = fdopen(reader, "r");
    long next = 0, accounted = 0;
    for (char line[2048], *at; accounted < ENTRIES && fgets(line, sizeof line, output);) {
        if ((at = strstr(line, ": entry "))) {
            long number = strtol(at + strlen(": entry "), NULL, 10);
            check_range(number, next, ENTRIES - 1);
            next = number + 1;
            accounted++;
        } else if ((at = strstr(line, ": dropped "))) {
            accounted += strtol(at + strlen(": dropped "), NULL, 10);
        }
    }
    check_int(accounted, ENTRIES);
    check_range(next, 400, ENTRIES - 1);
}

TEST(what_a_stalled_reader_misses_is_counted_and_the_rest_keeps_its_order) {
    stall_stderr();
    run_as_process(flood_then_read,
                   &(rk_options){.log_rate = NO_RATE_LIMIT, .long_stretch = RK_FOREVER});
}

static atomic_bool released;
static atomic_int stuck;

static void stays_in_c(rk_proc *self, rk_term arg) {
    stuck++;
    while (!released)
        usleep(1000);
}

static void ticks_beside_long_stretches(rk_proc *self) {
    for (int i = 1; i <= 4; i++) {
        rk_spawn(self, stays_in_c, RK_NONE);
        wait_until(self, stuck == i);
        rk_sleep(self, RK_MILLIS(10));
    }
    released = true;
    outlives_a_crash(self);
}

TEST(a_stalled_reader_stops_neither_the_watchdog_nor_shutdown) {
    stall_stderr();
    rk_options options = {.schedulers = 1, .long_stretch = RK_MILLIS(1)};
    run_as_process(ticks_beside_long_stretches, &options);
    check(!rk_log_flush());
    run_as_process(outlives_a_crash, NULL);
}

static atomic_long handled, dropped, handling;

static void waits_for_release(const rk_log_entry *entry, void *data) {
    static long next;
    check_int(handling++, 0);
    while (!released)
        usleep(1000);
    if (!rk_is_none(entry->fields)) {
        long number = rk_int_value(rk_map_get(entry->fields, rk_atom("n")));
        check_range(number, next, ENTRIES - 1);
        next = number + 1;
        handled++;
    }
    dropped += (long)entry->dropped;
    handling--;
}

/* A warning of a long stretch, on a slow machine, would add to the count of dropped entries. */
PROCESS_TEST_WITH(a_handler_that_blocks_gets_its_entries_later_with_their_fields, .schedulers = 1,
                  .log_rate = NO_RATE_LIMIT, .long_stretch = RK_FOREVER) {
    rk_set_log_handler(waits_for_release, NULL);
    flood(self);
    rk_collect(self);
    check_int(handled, 0);
    released = true;
    wait_until(self, handled + dropped == ENTRIES);
    check_range(dropped, 1, ENTRIES - 400);
    rk_set_log_handler(NULL, NULL);
    check_int(handling, 0);
}

static void dawdles(const rk_log_entry *entry, void *data) {
    usleep(30000);
    rk_log_to_stderr(entry, data);
}

static void log_and_end(rk_proc *self) {
    for (int i = 1; i <= 3; i++)
        rk_log(self, RK_LOG_INFO, RK_NONE, "word %d", i);
    if (released)
        exit(3);
    abort();
}

static void end_with_entries_queued(void) {
    rk_set_log_handler(dawdles, NULL);
    run_as_process(log_and_end, NULL);
}

TEST(the_queue_is_written_before_a_fatal_report_and_at_exit) {
    check_int(exit_status_of(end_with_entries_queued), 128 + SIGABRT);
    check_contains(captured_log(), "word 3\nrookery: fatal: SIGABRT");
    clear_log();
    released = true;
    exit_status_of(end_with_entries_queued); /* a leak checker may change the status */
    check_contains(captured_log(), "word 3\n");
}

static void abort_with_no_reader(void) {
    pipe_stderr();
    close(reader);
    run_as_process(log_and_end, NULL);
}

TEST(a_fatal_report_that_nobody_reads_leaves_the_cause_of_death) {
    check_int(exit_status_of(abort_with_no_reader), 128 + SIGABRT);
}

PROCESS_TEST_WITH(lines_can_start_with_their_time, .log_times = 1) {
    rk_log(self, RK_LOG_INFO, RK_NONE, "stamped");
    regex_t stamp;
    check_int(regcomp(&stamp, "^2[0-9-]{9}T[0-9:]{8}\\.[0-9]{6}Z rookery: info: .*stamped$",
                      REG_EXTENDED | REG_NEWLINE),
              0);
    check_int(regexec(&stamp, captured_log(), 0, NULL, 0), 0);
    regfree(&stamp);
}

PROCESS_TEST(an_enormous_entry_is_cut_and_says_so) {
    rk_term fields = rk_make(self, "#{}"), value = count_to(self, 200);
    for (int i = 0; i < 5000; i++)
        fields = rk_map_put(self, fields, rk_int(self, i), value);
    rk_log(self, RK_LOG_INFO, fields, "wide");
    rk_log(self, RK_LOG_INFO, RK_NONE, "next");
    check_contains(captured_log(), "...\nrookery: ");
    check_range(strlen(captured_log()), 256 << 10, 257 << 10);
}
