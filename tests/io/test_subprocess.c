/* Subprocesses: what they are given, their pipes, and how they end. */
#include "io/loopback.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#define ARGV(...) ((const char *[]){__VA_ARGS__, NULL})
#define OPTIONS(...) (&(rk_subprocess_options){__VA_ARGS__})
#define check_output(self, argv, options, text)                                                    \
    check_equal(self, output_of(self, argv, options), rk_text(self, text))

static rk_term output_of(rk_proc *self, const char *const *argv,
                         const rk_subprocess_options *options) {
    rk_subprocess_result result;
    check_ok(rk_subprocess_run(self, argv, RK_NONE, options, &result));
    return result.output;
}

static rk_subprocess started(rk_proc *self, const char *const *argv,
                             const rk_subprocess_options *options) {
    rk_subprocess child;
    check_ok(rk_subprocess_start(self, argv, options, &child));
    return child;
}

static rk_term end_of(rk_proc *self, const rk_subprocess *child) {
    rk_term status;
    check(rk_expect(self, PATIENCE, "{exited, %, %}", child->pid, &status));
    return status;
}

static bool has_no_children(void) {
    return waitid(P_ALL, 0, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) != 0;
}

/* What it is given */

STRESSED_TEST(arguments_are_never_read_by_a_shell) {
    const char *odd = "$HOME; `id` \"*\" 'é'";
    check_output(self, ARGV("printf", "%s|", odd, "", "-x"), NULL, "$HOME; `id` \"*\" 'é'||-x|");
    check_output(self, ARGV("printf %s $((1 + 2)) \"$1\"", odd), OPTIONS(.shell = true),
                 "3$HOME; `id` \"*\" 'é'");
    check_no_message(self);
}

PROCESS_TEST(the_environment_and_the_folder_are_as_asked) {
    check(setenv("KEPT", "1", 1) == 0 && setenv("KEPT_NOT", "2", 1) == 0 &&
          setenv("SET", "3", 1) == 0);
    const char *const *changes = ARGV("KEPT_NOT", "SET=a=b", "NEW=");
    check_output(self, ARGV("echo $KEPT ${KEPT_NOT-gone} $SET ${NEW-gone}."),
                 OPTIONS(.shell = true, .environment = changes), "1 gone a=b .\n");
    check_output(self, ARGV("env"), OPTIONS(.environment = changes, .empty_environment = true),
                 "SET=a=b\nNEW=\n");

    check(chdir(scratch_dir()) == 0 && mkdir("in", 0700) == 0);
    check_ok(rk_file_write_all(self, "in/tool", rk_text(self, "#!/bin/sh\necho ${PWD##*/}\n")));
    check_int(chmod("in/tool", 0700), 0);
    check_output(self, ARGV("./tool"), OPTIONS(.folder = "in"), "in\n");
    check_output(self, ARGV("tool"),
                 OPTIONS(.folder = "in", .environment = ARGV("PATH=/none:../in")), "in\n");
}

PROCESS_TEST(what_cannot_be_started_is_named_and_leaves_nothing) {
    check_int(chdir(scratch_dir()), 0);
    check_ok(rk_file_write_all(self, "text", rk_text(self, "echo no\n")));
    output_of(self, ARGV("true"), NULL);
    size_t before = open_descriptors();
    rk_subprocess child;
#define check_refused(argv, options, status, reason)                                               \
    check_failure(self, rk_subprocess_start(self, argv, options, &child), status, reason)
    check_refused(ARGV("no such"), NULL, RK_NOT_FOUND, "{program, <<\"no such\">>, enoent}");
    check_refused(ARGV("./none"), NULL, RK_NOT_FOUND, "{program, <<\"./none\">>, enoent}");
    check_refused(ARGV(""), NULL, RK_NOT_FOUND, "{program, <<>>, enoent}");
    check_refused(ARGV("true"), OPTIONS(.folder = "none"), RK_NOT_FOUND,
                  "{folder, <<\"none\">>, enoent}");
    check_refused(ARGV("true"), OPTIONS(.folder = "text"), RK_SYSTEM,
                  "{folder, <<\"text\">>, enotdir}");
    check_refused(ARGV("text"), OPTIONS(.environment = ARGV("PATH=")), RK_SYSTEM,
                  "{program, <<\"text\">>, eacces}");
    check_int(chmod("text", 0700), 0);
    check_refused(ARGV("./text"), NULL, RK_SYSTEM, "{program, <<\"./text\">>, enoexec}");
    static char vast[8 << 20];
    check_refused(ARGV("true", memset(vast, 'x', sizeof vast - 1)), NULL, RK_LIMIT,
                  "{program, <<\"true\">>, e2big}");
    exhaust_descriptors();
    check_refused(ARGV("true"), NULL, RK_LIMIT, "emfile");
    check_refused(ARGV("true"), OPTIONS(.input = RK_STDIO_INHERIT, .output = RK_STDIO_INHERIT),
                  RK_LIMIT, "emfile");
    restore_descriptors();
    check_no_message(self);
    check_int(open_descriptors(), before);
    check(has_no_children());
}

PROCESS_TEST(no_descriptor_or_signal_setting_leaks_in) {
    check(dup2(open("/dev/null", O_RDONLY), 200) == 200); /* neither is closed on exec */
    check_output(self, ARGV("ls", "/proc/self/fd"), NULL,
                 "0\n1\n2\n3\n"); /* the last is ls's own */
    check(signal(SIGPIPE, SIG_IGN) != SIG_ERR && signal(SIGHUP, SIG_IGN) != SIG_ERR);
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    check_output(self, ARGV("grep", "-cE", "^Sig(Blk|Ign):.0+$", "/proc/self/status"), NULL, "2\n");
}

PROCESS_TEST(it_works_in_a_program_whose_input_is_closed) {
    output_of(self, ARGV("true"), NULL);
    close(STDIN_FILENO);
    rk_subprocess_result result;
    check_ok(rk_subprocess_run(self, ARGV("cat"), rk_text(self, "in"), NULL, &result));
    check_term(self, result.output, "<<\"in\">>");
}

/* Pipes */

STRESSED_TEST(pipes_are_framed_and_active_as_sockets_are) {
    rk_subprocess child = started(self, ARGV("cat"), OPTIONS(.framing = RK_FRAME_PREFIX_2));
    check(rk_is_none(child.errors) && child.os_pid > 0);
    say(self, child.input, "one");
    check_read(self, child.output, "one");
    check_status(rk_socket_read(self, child.output, MOMENT, &(rk_term){0}), RK_TIMEOUT);
    rk_socket_activate(self, child.output, 5);
    say(self, child.input, "two");
    check_ok(rk_socket_shutdown(self, child.input, PATIENCE));
    check_term(self, end_of(self, &child), "0");
    check_next(self, "{data, %, <<\"two\">>}", child.output);
    check_next(self, "{closed, %, closed}", child.output);
}

PROCESS_TEST(errors_go_where_they_are_told) {
    const char *const *argv = ARGV("echo out; echo err >/dev/stderr");
    check_output(self, argv, OPTIONS(.shell = true, .errors = RK_STDIO_MERGE), "out\nerr\n");
    check_output(self, argv, OPTIONS(.shell = true, .errors = RK_STDIO_NULL), "out\n");
    rk_subprocess child = started(
        self, argv, OPTIONS(.shell = true, .errors = RK_STDIO_PIPE, .framing = RK_FRAME_LINE));
    check_term(self, end_of(self, &child), "0");
    check_read(self, child.errors, "err");
    check_read(self, child.output, "out");
    started(self, ARGV("echo inherited >&2"), OPTIONS(.shell = true));
    check_logged("inherited");
}

PROCESS_TEST(a_write_to_a_program_that_has_gone_is_an_error_and_no_signal) {
    check(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    rk_subprocess child = started(self, ARGV("head", "-c", "1"), NULL);
    check_failure(self, rk_socket_write(self, child.input, noise(self, 4 * MIB, 1), PATIENCE),
                  RK_CLOSED, "epipe");
}

PROCESS_TEST(a_run_moves_more_than_any_pipe_holds) {
    rk_term input = noise(self, 4 * MIB, 1);
    rk_subprocess_result result;
    rk_send(self, rk_self(self), rk_make(self, "{exited, other, 0}"));
    check_ok(rk_subprocess_run(self, ARGV("tee", "/dev/stderr"), input,
                               OPTIONS(.max_output = 8 * MIB), &result));
    check(rk_equal(result.output, input) && rk_equal(result.errors, input));
    check_ok(rk_subprocess_run(self, ARGV("true"), input, NULL, NULL));
    check_failure(self,
                  rk_subprocess_run(self, ARGV("yes"), RK_NONE, OPTIONS(.max_output = 3), &result),
                  RK_LIMIT, "max_output");
    check_term(self, result.output, "<<\"y\\ny\">>");
    check_next(self, "{exited, other, 0}");
    check_no_message(self);
}

/* Ending */

STRESSED_TEST(every_end_has_its_status) {
    rk_subprocess_result result;
    check_failure(self,
                  rk_subprocess_run(self, ARGV("echo why >&2; exit 3"), RK_NONE,
                                    OPTIONS(.shell = true), &result),
                  RK_EXITED, "3");
    check_term(self, result.errors, "<<\"why\\n\">>");
    check_status(
        rk_subprocess_run(self, ARGV("sleep", "100"), RK_NONE, OPTIONS(.timeout = MOMENT), &result),
        RK_TIMEOUT);
    check_term(self, result.status, "timeout");

    rk_subprocess child = started(self, ARGV("sleep", "100"), NULL);
    rk_subprocess_signal(self, &child, SIGINT);
    check_term(self, end_of(self, &child), "{signal, 2}");
    rk_subprocess_signal(self, &child, SIGINT);
    child = started(self, ARGV("sleep", "100"), NULL);
    rk_kill(self, child.pid);
    check_term(self, end_of(self, &child), "{signal, 9}");
    check(has_no_children());
    check_no_message(self);
}

PROCESS_TEST(a_grace_is_for_sigterm_and_ends_in_sigkill) {
    const char *script = "trap \"$1\" TERM; echo ready; while :; do sleep 100 & wait; done";
    rk_subprocess_options options = {.shell = true, .framing = RK_FRAME_LINE, .grace = PATIENCE};
    rk_subprocess child = started(self, ARGV(script, "exit 7"), &options);
    check_read(self, child.output, "ready");
    rk_subprocess_close(self, &child);
    check_term(self, end_of(self, &child), "7");
    check_int(rk_socket_fd(child.output), -1);

    options.grace = MOMENT;
    child = started(self, ARGV(script, ""), &options);
    check_read(self, child.output, "ready");
    rk_subprocess_close(self, &child);
    check_term(self, end_of(self, &child), "{signal, 9}");
}

static void own_a_family(rk_proc *self, rk_term parent) {
    rk_subprocess child = started(self, ARGV("sleep 100 & echo ready; wait"),
                                  OPTIONS(.shell = true, .framing = RK_FRAME_LINE));
    check_read(self, child.output, "ready");
    check_ok(rk_socket_hand_over(self, child.output, parent));
    rk_send(self, parent, rk_tuple2(self, child.pid, child.output));
    rk_sleep(self, RK_FOREVER);
}

/* The pipe reaches its end only when the last descendant that holds it has gone. */
STRESSED_TEST(descendants_end_with_the_owner_and_with_the_program) {
    rk_term keeper, output, owner = rk_spawn(self, own_a_family, rk_self(self));
    check_next(self, "{%, %}", &keeper, &output);
    rk_term ref = rk_monitor(self, keeper);
    rk_kill(self, owner);
    await_end(self, ref);
    check(has_no_children());
    check_term(self, read_frame(self, output), "{closed, closed}");
    check_output(self, ARGV("sleep 100 & echo left"), OPTIONS(.shell = true), "left\n");
}

PROCESS_TEST(a_descendant_outside_the_group_cannot_outlast_the_timeout_of_a_run) {
    int gate[2];
    check_int(pipe(gate), 0);
    check_int(dup2(gate[0], STDIN_FILENO), STDIN_FILENO);
    rk_subprocess_options options = {
        .shell = true, .same_group = true, .input = RK_STDIO_INHERIT, .timeout = RK_MILLIS(100)};
    check_status(rk_subprocess_run(self, ARGV("exec 3<&0; cat <&3 &"), RK_NONE, &options, NULL),
                 RK_TIMEOUT);
    close(gate[1]);
}

static void leave_one_running(rk_proc *self) {
    started(self, ARGV("sleep", "100"), OPTIONS(.grace = PATIENCE));
}

TEST(nothing_outlives_the_runtime) {
    run_as_process(leave_one_running, NULL);
    run_as_process(leave_one_running, &(rk_options){.seed = 1});
    check(has_no_children());
}

/* The host */

PROCESS_TEST(a_child_of_the_host_is_left_for_the_host) {
    pid_t own = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (own == 0)
        _exit(5);
    output_of(self, ARGV("true"), NULL);
    struct sigaction now;
    check(sigaction(SIGCHLD, NULL, &now) == 0 && now.sa_handler == SIG_DFL);
    int status;
    check(waitpid(own, &status, 0) == own && WEXITSTATUS(status) == 5);
}

static void reap_everything(int number) {
    int saved = errno;
    while (waitpid(-1, NULL, WNOHANG) > 0) {
    }
    errno = saved;
}

static bool kernel_keeps_statuses(void) {
    struct utsname system;
    char *rest;
    check_int(uname(&system), 0);
    long major = strtol(system.release, &rest, 10);
    return major * 1000 + strtol(rest + 1, NULL, 10) >= 6015;
}

PROCESS_TEST(a_host_that_reaps_every_child_does_not_hide_an_exit) {
    const sighandler_t handlers[] = {reap_everything, SIG_IGN};
    for (int i = 0; i < 40; i++) {
        check(signal(SIGCHLD, handlers[i % 2]) != SIG_ERR);
        check_status(rk_subprocess_run(self, ARGV("exit 3"), RK_NONE, OPTIONS(.shell = true), NULL),
                     RK_EXITED);
        if (kernel_keeps_statuses() || !rk_match(self, rk_reason(self), "unknown"))
            check_term(self, rk_reason(self), "3");
    }
}

static void signal_nothing(rk_proc *self, rk_term arg) {
    rk_subprocess_signal(self, &(rk_subprocess){0}, SIGTERM);
}

PROCESS_TEST(a_request_to_signal_is_never_mistaken_for_news_of_an_os_signal) {
    check_term_contains(self, exit_reason_of(self, signal_nothing, RK_NONE), "of a subprocess");
    rk_subprocess_signal(self, &(rk_subprocess){.pid = rk_self(self)}, SIGTERM);
    check(!rk_match(self, rk_receive(self, PATIENCE), "{signal, _}"));

    rk_subprocess child = started(self, ARGV("sleep", "100"), NULL);
    rk_send(self, child.pid, rk_make(self, "{signal, %}", SIGKILL));
    rk_subprocess_signal(self, &child, SIGTERM);
    check_term(self, end_of(self, &child), "{signal, 15}");
}

/* Scale, and seeds */

static void converse(rk_proc *self, rk_term parent) {
    rk_subprocess child = started(self, ARGV("cat"), NULL);
    rk_send(self, parent, rk_make(self, "{running, %}", rk_self(self)));
    rk_term word = rk_receive(self, RK_FOREVER);
    check_ok(rk_socket_write(self, child.input, word, PATIENCE));
    rk_socket_close(self, child.input);
    check_equal(self, read_frame(self, child.output), word);
    check_term(self, end_of(self, &child), "0");
    rk_send(self, parent, rk_atom("done"));
}

PROCESS_TEST_WITH(a_thousand_run_at_once, .schedulers = 1) {
    long count = scaled(1100);
    struct rlimit limit;
    check_int(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = 6 * (rlim_t)count + 64;
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
        skip_test("too few descriptors are allowed");
    rk_term owners = RK_NIL, owner;
    for (long i = 0; i < count; i++)
        rk_spawn_link(self, converse, rk_self(self));
    for (long i = 0; i < count; i++) {
        check_next(self, "{running, %}", &owner);
        owners = rk_cons(self, owner, owners);
    }
    RK_FOR_EACH(each, owners)
        rk_send(self, each, rk_to_text(self, each));
    for (long i = 0; i < count; i++)
        check_next(self, "done");
    check(has_no_children());
}

PROCESS_TEST_WITH(a_seeded_clock_waits_for_a_subprocess_and_then_jumps_again, .seed = 3) {
    check_output(self, ARGV("sleep 0.05; echo late"), OPTIONS(.shell = true, .timeout = PATIENCE),
                 "late\n");
    rk_subprocess child = started(self, ARGV("sleep", "100"), OPTIONS(.timeout = MOMENT));
    check_term(self, end_of(self, &child), "timeout");
    check(rk_sleep(self, RK_SECONDS(86400)));
}
