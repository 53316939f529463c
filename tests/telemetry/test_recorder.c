/* The flight recorder. */
#include "telemetry/floor.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#define LAST_TICK(log)                                                                             \
    shell_number("rookery dump --kind user " log " | sed -n '$s/.* a=\\([0-9]*\\).*/\\1/p'")

TEST(it_keeps_the_last_moments_whole_and_writes_only_on_request) {
    START(.mask = RK_TELEMETRY_USER, .recorder = 256 << 10);
    uint64_t emitted = 0;
    for (int round = 0; round < 6; round++) {
        for (int burst = 0; burst < 30; burst++) {
            uint64_t count = 300 + random_below(3000);
            emit_ticks(emitted, count);
            emitted += count;
            check_ok(rk_telemetry_flush());
        }
        check_string(shell("rm -f last; ls"), "");
        check_ok(rk_telemetry_snapshot("last"));
        check_int(LAST_TICK("last"), emitted - 1);
        check_range(
            shell_number("rookery dump last | awk -F'[= ]+' 'NR > 1 && $9 != a + 1 { exit 1 } "
                         "{ a = $9 } END { print NR }'"),
            (128 << 10) / 40, (256 << 10) / 40);
    }
    rk__telemetry_stop();
    check_string(shell("ls"), "last\n");
    check_string(captured_log(), "");
}

TEST(a_process_keeps_its_name_after_its_spawn_is_overwritten) {
    setenv("ROOKERY_TELEMETRY_RECORDER", "256K", true);
    START(.mask = 0);
    check_int(rk_telemetry_mask(), RK_TELEMETRY_ALL & ~RK_TELEMETRY_OBJECT);
    for (uint64_t slot = 1; slot <= 1000; slot++)
        RK_EMIT(process_spawn, pid_in_slot(slot), 0, rk__intern("elder"));
    RK_EMIT(process_label, pid_in_slot(7), rk__intern("renamed"));
    RK_EMIT(process_exit, pid_in_slot(8), 0);
    emit_ticks(0, 20000);
    RK_EMIT(process_link, pid_in_slot(1000), pid_in_slot(7));
    check_ok(rk_telemetry_snapshot(NULL));
    rk__telemetry_stop();
    check_string(
        shell("rookery dump --kind process_spawn,process_link rookery.rklog | grep -o 'pid=.*'"),
        "pid=<0.1000.1>(elder) other=<0.7.1>(renamed)\n");
    check_contains(shell("rookery stats rookery.rklog"), "999 seen");
}

TEST(a_recording_starts_from_what_held_before_its_first_event) {
    pretend_veterans(300);
    START(.recorder = 256 << 10);
    emit_ticks(0, 20000);
    for (int i = 0; i < 50; i++)
        RK_EMIT(signal_send, 0, pid_in_slot(200), 0, 8);
    RK_EMIT(schedule_run, pid_in_slot(201), 0);
    RK_EMIT(process_spawn, pid_in_slot(202), 0, 0);
    check_ok(rk_telemetry_snapshot(NULL));
    rk__telemetry_stop();
    shell("rookery dump rookery.rklog | sed '/user_instant/,$d' >start");
    check_int(shell_number("grep -c state=waiting start"), 298);
    check_contains(shell("grep '<0.200.1>' start"), "queue=150 ");
    check_contains(shell("grep '<0.201.1>' start"), "state=unknown");
    check_contains(shell("rookery dump rookery.rklog | tail -n 302 | grep '<0.200.1>'"),
                   "queue=200 ");
}

TEST(a_snapshot_says_why_it_failed) {
    START(.mask = RK_TELEMETRY_USER);
    check_status(rk_telemetry_snapshot("x"), RK_NOT_FOUND);
    rk__telemetry_stop();
    START(.recorder = 1 << 20);
    check_status(rk_telemetry_snapshot("no/such"), RK_SYSTEM);
    check_int(errno, ENOENT);
    check_status(rk_telemetry_snapshot("/dev/full"), RK_SYSTEM);
    check_int(errno, ENOSPC);
    rk__telemetry_stop();
}

TEST(a_signal_asks_for_the_recording_and_gets_its_action_back) {
    (void)signal(SIGUSR2, SIG_IGN);
    setenv("ROOKERY_TELEMETRY_SIGNAL", "sigusr2", true);
    START(.mask = RK_TELEMETRY_USER, .recorder = 1 << 20);
    for (uint64_t first = 0; first <= 100; first += 100) {
        emit_ticks(first, 100);
        check_string(shell("rm -f rookery.rklog; ls"), "");
        check_int(raise(SIGUSR2), 0);
        await_shell("test -e rookery.rklog");
        rk_telemetry_disable(0); /* waits for the telemetry thread to finish writing */
        check_int(LAST_TICK("rookery.rklog"), first + 99);
    }
    rk__telemetry_stop();
    check(signal(SIGUSR2, SIG_DFL) == SIG_IGN);
    check_contains(captured_log(), "the last moments are in rookery.rklog");
}

TEST(a_signal_that_cannot_serve_is_refused) {
    check_contains(refusal(&(rk_telemetry_options){.signal = SIGUSR1}), "needs a flight recorder");
    check_contains(refusal(&(rk_telemetry_options){.signal = SIGKILL, .recorder = 1 << 20}),
                   "cannot handle the telemetry signal 9");
    setenv("ROOKERY_TELEMETRY_SIGNAL", "SEGV", true);
    check_contains(refusal(&(rk_telemetry_options){.recorder = 1 << 20}), "it takes USR1");
}

TEST(a_crash_saves_the_recording_or_the_file) {
    for (size_t recorder = 0; recorder <= 1 << 20; recorder += 1 << 20) {
        START(.mask = RK_TELEMETRY_USER, .recorder = recorder);
        emit_ticks(recorder, 100);
        rk__telemetry_crash();
        check_int(LAST_TICK("rookery.rklog"), recorder + 99);
        check_contains(shell("rookery stats rookery.rklog"), "The program crashed");
        rk__telemetry_stop();
    }
    check_string(captured_log(), "rookery: telemetry: the last moments are in rookery.rklog\n");
}
