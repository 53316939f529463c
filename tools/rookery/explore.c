/* explore.c: runs a program under one seed after another, until it fails. */
#include "command.h"
#include "support.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    NS_PER_SECOND = 1000000000,
    TIMED_OUT = -1
};

static void set_number(const char *variable, uint64_t value) {
    char text[24];
    (void)snprintf(text, sizeof text, "%" PRIu64, value);
    if (setenv(variable, text, 1) != 0)
        fatal("cannot set %s: %s", variable, strerror(errno));
}

/* Starts the program with no input, and with both its outputs going to `output`. */
static pid_t start(char **argv, int output, const sigset_t *mask) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t child;
    int error = posix_spawnp(&child, argv[0], &files, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0)
        fatal("cannot run %s: %s", argv[0], strerror(error));
    return child;
}

/* Returns the status that waitpid gives, or TIMED_OUT. */
static int run_once(char **argv, int output, int64_t timeout) {
    sigset_t ended, before;
    sigemptyset(&ended);
    sigaddset(&ended, SIGCHLD);
    sigprocmask(SIG_BLOCK, &ended, &before);
    if (ftruncate(output, 0) != 0 || lseek(output, 0, SEEK_SET) != 0)
        fatal("cannot reuse a temporary file: %s", strerror(errno));
    pid_t child = start(argv, output, &before);
    const struct timespec limit = {timeout / NS_PER_SECOND, timeout % NS_PER_SECOND};
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (sigtimedwait(&ended, NULL, &limit) < 0 && errno == EAGAIN) {
            kill(child, SIGKILL);
            waitpid(child, NULL, 0);
            status = TIMED_OUT;
            break;
        }
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    return status;
}

static void print_for_shell(const char *word) {
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,@";
    if (*word && word[strspn(word, plain)] == '\0') {
        printf(" %s", word);
        return;
    }
    printf(" '");
    for (; *word; word++)
        printf(*word == '\'' ? "'\\''" : "%c", *word);
    printf("'");
}

static void report(const command_line *command, uint64_t seed, uint64_t kills, int status,
                   FILE *output) {
    progress_clear();
    (void)fseek(output, 0, SEEK_SET);
    for (int byte; (byte = getc(output)) != EOF;)
        (void)putc(byte, stderr);
    printf("Seed %" PRIu64 " fails: ", seed);
    if (status == TIMED_OUT)
        printf("it did not end in time");
    else if (WIFSIGNALED(status))
        printf("%s", strsignal(WTERMSIG(status)));
    else
        printf("exit status %d", WEXITSTATUS(status));
    printf(". To repeat it:\nROOKERY_SEED=%" PRIu64, seed);
    if (kills)
        printf(" ROOKERY_SEED_KILLS=%" PRIu64, kills);
    for (char **word = command->operands; *word; word++)
        print_for_shell(*word);
    printf("\n");
}

static int run(const command_line *command) {
    uint64_t first = command_number(command, "first", 1);
    uint64_t count = command_number(command, "seeds", 1000);
    uint64_t kills = command_number(command, "kills", 0);
    int64_t timeout = command_duration(command, "timeout", 10 * (int64_t)NS_PER_SECOND);
    if (command->operand_count == 0)
        usage_error(command, "name the program to run");
    if (first == 0 || count == 0 || count - 1 > UINT64_MAX - first || timeout <= 0)
        usage_error(command, "seeds run from 1 to 2^64 - 1, and --seeds and --timeout are above 0");
    FILE *output = tmpfile();
    if (!output)
        fatal("cannot make a temporary file: %s", strerror(errno));
    (void)signal(SIGCHLD, SIG_DFL);
    if (kills)
        set_number("ROOKERY_SEED_KILLS", kills);

    int status = 0;
    for (uint64_t done = 0; done < count && status == 0; done++) {
        progress_note("seed %" PRIu64, first + done);
        set_number("ROOKERY_SEED", first + done);
        if ((status = run_once(command->operands, fileno(output), timeout)) != 0)
            report(command, first + done, kills, status, output);
    }
    (void)fclose(output);
    progress_clear();
    if (status == 0)
        printf("Seeds %" PRIu64 " to %" PRIu64 " pass.\n", first, first + count - 1);
    return status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

const command_verb explore_verb = {
    .name = "explore",
    .operands = "-- PROGRAM [ARGUMENT]...",
    .summary = "Runs a program under many seeds, to find an order in which it fails",
    .details =
        "A run fails if its status is not 0, or if it does not end. The first to fail has its\n"
        "output shown, and the command that repeats it. The program gets no input.\n",
    .example = "  rookery explore --seeds 5000 -- ./server --self-test\n",
    .options = {{"seeds", "N", "how many to try; default 1000"},
                {"first", "SEED", "where to start; default 1"},
                {"kills", "N", "also kill a random process about once in N steps"},
                {"timeout", "TIME", "the real time that one run may take; default 10s"}},
    .no_filters = true,
    .run = run,
};
