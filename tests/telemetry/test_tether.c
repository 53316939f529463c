/* Live readers. Every socket is in the test's own scratch folder. */
#include "telemetry/floor.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

static const struct sockaddr_un address = {AF_UNIX, "t.sock"};

/* Runs `rookery ARGUMENTS t.sock >seen` in the background. */
static pid_t start_reader(const char *arguments) {
    char *line;
    check(asprintf(&line, "exec %s/bin/rookery %s t.sock >seen", build_dir(), arguments) > 0);
    pid_t pid = fork();
    if (pid == 0) {
        execl("/bin/sh", "sh", "-c", line, NULL);
        _exit(127);
    }
    free(line);
    return pid;
}

static void check_ends_well(pid_t reader) {
    int status;
    check_int(waitpid(reader, &status, 0), reader);
    check_int(status, 0);
}

static void await_mask(uint32_t mask) {
    while (rk_telemetry_mask() != mask)
        usleep(1000);
}

/* A reader that has had its first byte, or -1 if it was turned away. */
static int join(void) {
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    check_int(connect(fd, (const struct sockaddr *)&address, sizeof address), 0);
    return recv(fd, &(char){0}, 1, MSG_PEEK) == 1 ? fd : -1;
}

TEST(a_reader_that_joins_late_gets_the_labels_and_turns_on_what_it_wants) {
    pretend_veterans(4);
    START(.tether = "t.sock");
    rk_label early = rk_telemetry_intern("from before");
    for (int visit = 0; visit < 2; visit++) {
        pid_t reader = start_reader("dump --kind user");
        await_mask(RK_TELEMETRY_USER);
        rk_telemetry_disable(0); /* waits for the request to be dealt with in full */
        RK_EMIT(user_begin, pid_in_slot(4), early.id);
        await_shell("grep -q 'pid=<0.4.1>(veteran) name=\"from before\"' seen");
        kill(reader, SIGINT);
        check_ends_well(reader);
        await_mask(0);
    }
    rk__telemetry_stop();
    check_string(shell("ls"), "seen\n");
    check_string(captured_log(), "");
}

TEST(a_stalled_reader_never_stalls_the_program_and_learns_what_it_missed) {
    START(.tether = "t.sock");
    pid_t reader = start_reader("dump --kind user");
    await_mask(RK_TELEMETRY_USER);
    kill(reader, SIGSTOP);
    check_int(waitpid(reader, NULL, WUNTRACED), reader);
    emit_ticks(0, 400000);
    (void)!rk_telemetry_flush();
    int64_t lost = (int64_t)rk_telemetry_lost();
    check_range(lost, 100000, 300000);
    kill(reader, SIGCONT);
    await_shell(
        "awk -F'[= ]+' '/tick/ { n++ } /runtime_lost/ { n += $5 } END { exit n != 400000 }' seen");
    rk__telemetry_stop();
    check_ends_well(reader);
    check_int(shell_number("grep -c tick seen"), 400000 - lost);
    check_logged("t.sock: the program could not deliver");
}

TEST(a_reader_gets_a_snapshot_larger_than_its_backlog_and_another_after_a_gap) {
    pretend_veterans(120000);
    START(.mask = RK_TELEMETRY_USER, .tether = "t.sock");
    pid_t reader = start_reader("dump --kind snapshot_end,user_end");
    await_shell("grep -q 'snapshot_end.*processes=120000' seen");
    check_int(rk_telemetry_lost(), 0);
    pretend_veterans(7);
    kill(reader, SIGSTOP);
    check_int(waitpid(reader, NULL, WUNTRACED), reader);
    emit_ticks(0, 400000);
    (void)!rk_telemetry_flush();
    kill(reader, SIGCONT);
    await_shell("tail -n 1 seen | grep -q 'snapshot_end.*processes=7$'");
    rk__telemetry_stop();
    check_ends_well(reader);
}

TEST(a_reader_takes_no_kind_away_from_the_programs_own_log) {
    for (int with_file = 0; with_file < 2; with_file++) {
        START(.mask = RK_TELEMETRY_GC, .tether = "t.sock", .file = with_file ? "run.rklog" : NULL);
        int fd = join();
        /* A later release's kind and request are ignored, and bytes may come one at a time. */
        const uint32_t requests[] = {1, RK_TELEMETRY_SIGNAL | 1 << 20, 77, RK_TELEMETRY_GC};
        for (size_t i = 0; i < sizeof requests; i++)
            check_int(write(fd, (const char *)requests + i, 1), 1);
        await_mask(RK_TELEMETRY_SIGNAL | (with_file ? RK_TELEMETRY_GC : 0));
        close(fd);
        await_mask(RK_TELEMETRY_GC);
        rk__telemetry_stop();
    }
}

TEST(a_fifth_reader_is_turned_away_and_none_holds_up_shutdown) {
    START(.mask = RK_TELEMETRY_USER, .tether = "t.sock");
    for (int i = 0; i < 4; i++)
        check(join() >= 0);
    shell_exits(1, "rookery dump t.sock");
    check_logged("it may have too many readers");
    emit_ticks(0, 100000);
    rk__telemetry_stop();
}

TEST(only_the_owner_can_open_it) {
    setenv("XDG_RUNTIME_DIR", scratch_dir(), true);
    START(.tether = "on");
    check_string(shell("stat -c %%a rookery-%u rookery-%u/%d.sock", geteuid(), geteuid(), getpid()),
                 "700\n600\n");
    rk__telemetry_stop();
    shell("chmod 777 rookery-*");
    check_contains(refusal(&(rk_telemetry_options){.tether = "on"}), "Permission denied");
}

TEST(the_default_tether_is_found_by_process_id) {
    setenv("XDG_RUNTIME_DIR", scratch_dir(), true);
    shell_exits(1, "rookery dump %d", getpid());
    check_logged("has no tether");
    START(.tether = "on");
    check_contains(shell("rookery stats --to 1ns %d", getpid()), "test_tether: 0 events");
    rk__telemetry_stop();
}

TEST(a_dead_programs_socket_is_replaced_but_nothing_else_is) {
    enter_scratch_dir();
    int other = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    check(bind(other, (const struct sockaddr *)&address, sizeof address) == 0 &&
          listen(other, 1) == 0);
    check_contains(refusal(&(rk_telemetry_options){.tether = "t.sock"}), "already in use");
    close(other);
    START(.tether = "t.sock");
    check(join() >= 0);
    rk__telemetry_stop();
    shell("echo precious >t.sock");
    check_contains(refusal(&(rk_telemetry_options){.tether = "t.sock"}), "already in use");
    check_string(shell("cat t.sock"), "precious\n");
}
