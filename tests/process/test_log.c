/* test_log.c: levels, fields, handlers, crash reports and the rate limit. */
#include "support/signals.h"

#include <stdio.h>
#include <time.h>

/* Entries come one at a time, so a handler needs no lock. */
static struct {
    uint64_t entries, dropped;
    rk_log_entry last;
    char process[64], message[1100], fields[256], detail[4096];
} seen;

static void record(const rk_log_entry *entry, void *data) {
    check(data == &seen);
    seen.dropped += entry->dropped;
    if (strstr(entry->message, "long stretch") || rk_is_none(entry->pid))
        return;
    seen.entries++;
    seen.last = *entry;
    (void)snprintf(seen.process, sizeof seen.process, "%s", entry->process);
    (void)snprintf(seen.message, sizeof seen.message, "%s", entry->message);
    (void)snprintf(seen.detail, sizeof seen.detail, "%s", entry->detail);
    rk_format(seen.fields, sizeof seen.fields, entry->fields);
}

STRESSED_TEST(a_handler_gets_the_entry_and_can_be_taken_away) {
    rk_set_log_handler(record, &seen);
    rk_set_label(self, "clerk");
    rk_log(self, RK_LOG_WARNING, rk_make(self, "#{user => {id, 7}}"), "%d failed logins", 3);
    check(rk_log_flush());
    check_int(seen.last.level, RK_LOG_WARNING);
    check_equal(self, seen.last.pid, rk_self(self));
    check_range(seen.last.time / 1000000000, time(NULL) - 60, time(NULL) + 1);
    check_string(seen.process, "clerk");
    check_string(seen.message, "3 failed logins");
    check_string(seen.fields, "#{user => {id,7}}");
    rk_log(self, RK_LOG_INFO, RK_NONE, "%5000d", 1);
    check(rk_log_flush());
    check_int(strlen(seen.message), 1000);
    check_int(times_logged("logins"), 0);

    rk_set_log_handler(NULL, NULL);
    rk_log(self, RK_LOG_INFO, rk_make(self, "#{n => 1}"), "back");
    check_logged("(clerk): back n=1\n");
}

PROCESS_TEST(entries_below_the_level_are_left_out) {
    rk_log(self, RK_LOG_DEBUG, RK_NONE, "hidden");
    check_int(rk_set_log_level(RK_LOG_DEBUG), RK_LOG_INFO);
    rk_log(self, RK_LOG_DEBUG, RK_NONE, "shown");
    rk_set_log_level(RK_LOG_OFF);
    rk_log(self, RK_LOG_ERROR, RK_NONE, "hidden");
    check_logged("rookery: debug: ");
    check_int(times_logged("hidden"), 0);
}

PROCESS_TEST(text_cannot_forge_an_entry_or_drive_a_terminal) {
    rk_log(self, RK_LOG_INFO, RK_NONE, "%s", "a\nrookery: error: b\033[2J\xc2\x9b \xc3\xa9");
    check_logged("a\\nrookery: error: b\\x1b[2J\\u009b \xc3\xa9\n");
}

static __attribute__((noinline)) void takes_a_head(rk_term message) {
    check(rk_is_nil(rk_head(message)));
}

static void crasher(rk_proc *self, rk_term unused) {
    (void)unused;
    takes_a_head(rk_receive(self, RK_FOREVER));
}

PROCESS_TEST(a_crash_report_has_the_pid_name_reason_last_message_and_backtrace) {
    rk_set_log_handler(record, &seen);
    rk_term ref, pid = rk_spawn_with(self, crasher, RK_NONE,
                                     &(rk_spawn_options){.name = rk_atom("bob"), .monitor = &ref});
    rk_send(self, pid, rk_make(self, "{no, list}"));
    check(rk_expect(self, PATIENCE, "{'DOWN', _, _, _, {badarg, _}}"));
    check(rk_log_flush());
    check_int(seen.entries, 1);
    check_int(seen.last.level, RK_LOG_ERROR);
    check_equal(self, seen.last.pid, pid);
    check_string(seen.process, "bob");
    check_contains(seen.fields, "last_message => {no,list}");
    check_contains(seen.fields, "reason => {badarg,<<\"rk_head");
    check_contains(seen.detail, "takes_a_head");
    check(strstr(seen.detail, "    at rk_head (") == seen.detail ||
          strstr(seen.detail, "    at takes_a_head (") == seen.detail);
    check(!strstr(seen.detail, "rk__"));
}

static void fails(const rk_log_entry *entry, void *data) {
    (void)data;
    rk_head(entry->fields);
}

static void logs(rk_proc *self, rk_term fields) {
    rk_log(self, RK_LOG_ERROR, fields, "hello");
}

PROCESS_TEST(a_failing_handler_ends_neither_a_process_nor_the_log) {
    rk_set_log_handler(fails, NULL);
    check_term(self, exit_reason_of(self, logs, RK_NONE), "normal");
    rk_set_log_handler(NULL, NULL);
    check_logged("the log's handler failed with badarg: rk_head");
    check_logged("(logs): hello");
    check_term_contains(self, exit_reason_of(self, logs, RK_NIL), "a map of fields");
    check_int(times_logged("crashed"), 1);
}

enum {
    RATE = 20,
    FLOODERS = 4,
    FLOOD = 20000
};

static void floods(rk_proc *self, rk_term unused) {
    (void)unused;
    for (int i = 0; i < FLOOD; i++)
        rk_log(self, RK_LOG_INFO, RK_NONE, "drop %d", i);
}

static void flood_from_several(rk_proc *self) {
    rk_term ref;
    for (int i = 0; i < FLOODERS; i++)
        rk_spawn_monitor(self, floods, RK_NONE, &ref);
    for (int i = 0; i < FLOODERS; i++)
        check_down("normal");
}

TEST(a_flood_is_cut_to_the_rate_and_every_entry_is_accounted_for) {
    rk_set_log_handler(record, &seen);
    time_t start = time(NULL);
    run_as_process(flood_from_several, &(rk_options){.log_rate = RATE, .long_stretch = RK_FOREVER});
    check_range(seen.entries, RATE, RATE * (time(NULL) - start + 2));
    check_int(seen.entries + seen.dropped, FLOODERS * FLOOD);
}

PROCESS_TEST_WITH(the_log_recovers_from_a_flood_and_says_what_it_dropped, .log_rate = RATE) {
    floods(self, RK_NONE);
    rk_sleep(self, RK_SECONDS(2.0 / RATE));
    rk_log(self, RK_LOG_INFO, RK_NONE, "calm");
    check_logged("log entries, past the rate limit");
    check_logged("calm");
}

PROCESS_TEST_WITH(a_flood_of_chatter_does_not_hide_a_crash, .log_rate = RATE) {
    floods(self, RK_NONE);
    exit_reason_of(self, logs, RK_NIL);
    check_int(times_logged("crashed"), 1);
}
