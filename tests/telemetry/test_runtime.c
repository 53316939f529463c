/* What a real runtime records, and what the command makes of it. */
#include "process/mailbox/inbox.h"
#include "support/probes.h"
#include "telemetry/floor.h"
#include "term/identity/home.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(arguments) shell_number("rookery dump " arguments " rookery.rklog | wc -l")

static void record(void (*body)(rk_proc *self), uint32_t mask, rk_options options) {
    enter_scratch_dir();
    options.telemetry.mask = mask;
    run_as_process(body, &options);
}

static const char *stats(void) {
    return shell("rookery stats rookery.rklog | tr -s '\\n ' ' '");
}

enum {
    SENDERS = 8,
    EACH = 2000
};

static void sender(rk_proc *self, rk_term to) {
    for (long i = 0; i < EACH; i++)
        rk_send(self, to, rk_make(self, "{item, %}", i));
}

static void sink(rk_proc *self, rk_term argument) {
    for (long i = 0; i < SENDERS; i++)
        rk_spawn_link(self, sender, rk_self(self));
    for (long i = 0; i < SENDERS * EACH; i++)
        (void)rk_receive(self, RK_FOREVER);
}

static void fan_in(rk_proc *self) {
    check_term(self, exit_reason_of(self, sink, RK_NONE), "normal");
}

TEST(every_message_has_a_send_and_then_a_receive_in_each_kind_of_mailbox) {
    const rk_options variants[] = {{.schedulers = 2},
                                   {.schedulers = 2, .lanes = RK_LANES_ON},
                                   {.schedulers = 2, .queue_mode = RK_QUEUE_OFF_HEAP}};
    for (size_t i = 0; i < RK_COUNT_OF(variants); i++) {
        record(fan_in, RK_TELEMETRY_ALL, variants[i]);
        check_int(COUNT("--kind signal_send --pid sender"), SENDERS * EACH);
        check_int(shell_number("rookery dump --kind signal_receive --pid sink rookery.rklog | "
                               "grep -o 'id=[1-9][0-9]*' | sort -u | wc -l"),
                  SENDERS * EACH);
        check_int(COUNT("--kind process_spawn --pid sender"), SENDERS);
        check_int(COUNT("--kind process_link --pid sender"), SENDERS);
        check_int(COUNT("--kind process_exit --pid sender"), SENDERS);
        check_int(COUNT("--kind schedule_run"), COUNT("--kind schedule_block"));
        check(COUNT("--kind object_alloc --pid sender") >= SENDERS * EACH);
        check(variants[i].lanes != RK_LANES_ON || COUNT("--kind signal_lanes --pid sink") > 0);
        check_contains(stats(), "rookery_message_bytes 16,00");
    }
}

static void echo(rk_proc *self, rk_term parent) {
    for (;;)
        rk_send(self, parent, rk_receive(self, RK_FOREVER));
}

static void bounce(rk_proc *self) {
    rk_term pid = rk_spawn(self, echo, rk_self(self));
    for (int i = 0; i < 100; i++) {
        rk_send(self, pid, i % 2 ? rk_make(self, "{a, [%]}", i) : RK_NIL);
        (void)rk_receive(self, RK_FOREVER);
    }
}

TEST(a_message_has_the_same_size_whichever_way_it_travels) {
    for (rk_queue_mode mode = RK_QUEUE_ON_HEAP; mode <= RK_QUEUE_OFF_HEAP; mode++) {
        record(bounce, RK_TELEMETRY_SIGNAL, (rk_options){.schedulers = 1, .queue_mode = mode});
        check_string(shell("rookery dump --kind signal_send --pid echo rookery.rklog | "
                           "grep -o 'bytes=.*' | sort | uniq -c | tr -s ' '"),
                     " 100 bytes=0\n 100 bytes=40\n");
    }
}

static void brief(rk_proc *self, rk_term argument) {}

static void receive_from_the_runtime(rk_proc *self) {
    check_term(self, exit_reason_of(self, brief, RK_NONE), "normal");
    rk_trap_exits(self, true);
    rk_spawn_link(self, brief, RK_NONE);
    check(rk_expect(self, RK_FOREVER, "{'EXIT', _, normal}"));
    rk_send_after(self, RK_MILLIS(1), rk_self(self), RK_NIL);
    check(rk_expect(self, RK_FOREVER, "[]"));
    rk_send(self, rk_spawn(self, echo, rk_alias(self)), RK_NIL);
    check(rk_expect(self, RK_FOREVER, "[]"));
}

TEST(downs_exits_timers_and_aliases_have_their_sends) {
    record(receive_from_the_runtime, RK_TELEMETRY_SIGNAL, (rk_options){.schedulers = 1});
    check_string(shell("rookery dump --kind signal_receive rookery.rklog | grep -o ' id=[0-9]*' | "
                       "tr -d '\\n'"),
                 " id=1 id=2 id=3 id=4 id=5");
}

TEST(with_only_schedule_on_every_run_follows_a_ready) {
    record(bounce, RK_TELEMETRY_SCHEDULE, (rk_options){.schedulers = 1});
    check(COUNT("--kind schedule_run --pid echo") >= 100);
    check_int(COUNT("--kind schedule_ready --pid echo"), COUNT("--kind schedule_run --pid echo"));
}

static void hoarder(rk_proc *self, rk_term argument) {
    rk_term kept = RK_NIL;
    for (long i = 0; i < 200000; i++) {
        rk_term cell = rk_cons(self, RK_NIL, i % 4 == 0 ? kept : RK_NIL);
        kept = i % 4 == 0 ? cell : kept;
    }
    rk_collect(self);
    RK_KEEP_ALIVE(kept);
}

static void hoard(rk_proc *self) {
    check_term(self, exit_reason_of(self, hoarder, RK_NONE), "normal");
}

TEST(collections_account_for_every_byte_and_have_names_with_only_gc_on) {
    record(hoard, RK_TELEMETRY_GC, (rk_options){0});
    const char *sum = "rookery dump --kind gc_end --pid hoarder rookery.rklog | awk -F'[= ]+' ";
    check_int(shell_number("%s '{ allocated += $15 } END { print allocated }'", sum), 200000 * 16);
    check_range(shell_number("%s '$7 == \"yes\" { live = $9 + $11 } END { print live }'", sum),
                50000 * 16, 50010 * 16);
    check_int(COUNT("--kind process_spawn,schedule,signal"), 0);
}

TEST(a_replay_matches_the_run_and_shows_what_a_larger_heap_saves) {
    record(hoard, RK_TELEMETRY_GC | RK_TELEMETRY_SCHEDULE, (rk_options){0});
    check_contains(shell("rookery replay --pid hoarder --min-size 0,64M rookery.rklog | tee table"),
                   "3.05 MiB allocated");
    int64_t recorded = shell_number("awk '$1 == \"(recorded)\" { print $2 + $3 }' table");
    check_range(shell_number("awk '$1 == \"default\" { print $2 + $3 }' table"), recorded / 2,
                recorded * 2);
    check_int(shell_number("awk '$1 == \"64.0\" { print $3 + $4 }' table"), 0);
    int64_t majors = shell_number("awk '$1 == \"default\" { print $3 }' table");
    shell("rookery replay --min-size 0 --minors-per-major 1 rookery.rklog >table");
    check_range(shell_number("awk '$1 == \"default\" { print $4 }' table"), majors + 1,
                recorded * 2);
    shell_exits(1, "rookery replay --kind schedule rookery.rklog");
    check_logged("there is no collection to replay");
}

static void veteran(rk_proc *self, rk_term parent) {
    rk_send(self, parent, rk_receive(self, RK_FOREVER));
}

static void switch_on_late(rk_proc *self) {
    rk_term last = RK_NONE;
    for (int i = 0; i < 5000; i++)
        last = rk_spawn(self, veteran, rk_self(self));
    rk_label_process(self, rk_telemetry_intern("chief"));
    check_ok(rk_telemetry_enable(RK_TELEMETRY_SIGNAL));
    rk_send(self, last, RK_NIL);
    (void)rk_receive(self, RK_FOREVER);
}

TEST(processes_from_before_a_kind_came_on_have_their_names) {
    record(switch_on_late, 0, (rk_options){0});
    check_int(COUNT("--kind snapshot_process --pid veteran"), 5000);
    check_int(shell_number(
                  "rookery dump rookery.rklog | grep -c 'sender=.*(chief) receiver=.*(veteran)'"),
              1);
}

static void hear_from_afar(rk_proc *self) {
    rk_term far;
    check_ok(rk__abroad(1030, rk__term(pid_in_slot(5)), &far));
    check_ok(rk__post(far, rk_self(self), RK_NIL));
}

TEST(a_sender_on_a_late_worker_is_logged_with_its_whole_number) {
    record(hear_from_afar, RK_TELEMETRY_SIGNAL, (rk_options){0});
    check_contains(shell("rookery dump --kind signal_send rookery.rklog"), "sender=<1030.5.1>");
}

static void deaf(rk_proc *self, rk_term argument) {
    rk_sleep(self, RK_FOREVER);
}

static void misbehave(rk_proc *self) {
    rk_term pid = rk_spawn(self, deaf, RK_NONE);
    for (long i = 0; i < 20480; i++)
        rk_send(self, pid, RK_NIL);
    rk_set_label(self, "cruncher");
    while (!strstr(captured_log(), "long stretch"))
        usleep(10000);
}

TEST(a_real_hog_and_a_real_backlog_are_found_with_few_kinds_or_many) {
    const uint32_t masks[] = {RK_TELEMETRY_RUNTIME, RK_TELEMETRY_ALL};
    for (size_t i = 0; i < RK_COUNT_OF(masks); i++) {
        clear_log();
        /* With `schedule`, only a second makes a hog however busy the machine is. */
        rk_time stretch = RK_MILLIS(masks[i] & RK_TELEMETRY_SCHEDULE ? 1000 : 150);
        record(misbehave, masks[i],
               (rk_options){.long_stretch = stretch, .mailbox_warning = 20480});
        shell("rookery stats rookery.rklog | tr -s '\\n ' ' ' >found");
        shell("grep -q 'The mailbox of deaf <[0-9.]*> grew to 20,480 messages' found");
        shell("grep -q 'cruncher <[0-9.]*> ran for [0-9.]* m*s without giving way' found");
        check(!strstr(stats(), "abnormally"));
    }
    check_contains(stats(), "rookery_core_wait_ns");
}

static void crash(rk_proc *self) {
    rk_set_label(self, "culprit");
    rk_emit_event(self, rk_telemetry_intern("last words"), 1, 2);
    (void)raise(SIGSEGV);
}

static void crash_while_recording(void) {
    (void)signal(SIGSEGV, SIG_DFL); /* in place of a sanitizer's handler */
    record(crash, 0, (rk_options){0});
}

TEST(a_crash_leaves_the_flight_recording) {
    enter_scratch_dir();
    setenv("ROOKERY_TELEMETRY_RECORDER", "1M", true);
    check_int(exit_status_of(crash_while_recording), 128 + SIGSEGV);
    check_logged("the last moments are in rookery.rklog");
    check_contains(shell("rookery dump --kind user rookery.rklog"),
                   "(culprit) name=\"last words\" a=1 b=2");
    check_contains(stats(), "The program crashed");
}

TEST(a_bad_variable_stops_the_runtime_from_starting) {
    setenv("ROOKERY_TELEMETRY", "everything", true);
    rk_runtime *runtime;
    check_status(rk_start(NULL, &runtime), RK_INVALID);
    check_logged("ROOKERY_TELEMETRY is \"everything\"");
}

static atomic_bool jammed, is_stuck;

static rk_status write_unless_jammed(void *context, const void *bytes, size_t size) {
    while (jammed) {
        is_stuck = true;
        usleep(1000);
    }
    return RK_OK;
}

static void keeps_its_thread(rk_proc *self, rk_term arg) {
    while (jammed)
        usleep(1000);
}

PROCESS_TEST_WITH(a_stuck_write_stops_neither_a_scheduler_nor_the_watchdog, .schedulers = 1,
                  .long_stretch = RK_MILLIS(20),
                  .telemetry = {.mask = RK_TELEMETRY_ALL,
                                .plinth = &(rk_plinth){.write = write_unless_jammed}}) {
    jammed = true;
    wait_until(self, is_stuck);
    rk_spawn(self, keeps_its_thread, RK_NONE);
    wait_until(self, strstr(captured_log(), "(keeps_its_thread): long stretch"));
    check_int(rk_telemetry_lost(), 0);
    while (rk_telemetry_lost() == 0)
        rk_emit_event(self, rk_telemetry_intern("tick"), 1, 2);
    for (int i = 0; i < 5; i++)
        check(rk_sleep(self, RK_MILLIS(1)));
    jammed = false;
    check_ok(rk_telemetry_flush());
    uint64_t lost = rk_telemetry_lost();
    rk_emit_event(self, rk_telemetry_intern("tick"), 1, 2);
    check_int(rk_telemetry_lost(), lost);
}
