/* child.c: a child is executed afresh, never just forked, since its parent may have threads. */
#include "pe/transport/local/child.h"

#include "memory/pool.h"
#include "platform/os.h"
#include "util/vector.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define TICKET_VARIABLE "ROOKERY_PE_TICKET"
#define OWN_EXECUTABLE "/proc/self/exe"

static rk__ticket own_ticket;
static pid_t ticket_holder; /* a fork of it is no PE */

static void do_nothing(int signal) {
    (void)signal;
}

/* A terminal signals the whole group, but what comes of that is for PE 0 to decide. A handler,
 * unlike SIG_IGN, is not passed on to the programs that this one starts. */
static void leave_to_first_pe(int signal) {
    struct sigaction action;
    if (sigaction(signal, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaction(signal, &(struct sigaction){.sa_handler = do_nothing, .sa_flags = SA_RESTART},
                  NULL);
}

__attribute__((constructor(101))) static void take_ticket(void) {
    const char *ticket = rk__os_variable(TICKET_VARIABLE);
    if (!ticket)
        return;
    char *text;
    pid_t parent = (pid_t)strtol(ticket, &text, 10);
    own_ticket.socket = (int)strtol(text, &text, 10);
    own_ticket.self = (rk_pe)strtol(text, &text, 10);
    own_ticket.count = (rk_pe)strtol(text, &text, 10);
    own_ticket.schedulers = (uint32_t)strtoul(text, &text, 10);
    own_ticket.clock_offset = strtoll(text, &text, 10);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent || own_ticket.self < 1 || own_ticket.count < 1 ||
        fcntl(own_ticket.socket, F_SETFD, FD_CLOEXEC) != 0) {
        (void)fputs("rookery: error: the PE that " TICKET_VARIABLE " names is gone\n", stderr);
        _exit(EXIT_FAILURE);
    }
    unsetenv(TICKET_VARIABLE);
    leave_to_first_pe(SIGINT);
    leave_to_first_pe(SIGHUP);
    ticket_holder = getpid();
}

const rk__ticket *rk__own_ticket(void) {
    return ticket_holder && ticket_holder == getpid() ? &own_ticket : NULL;
}

/* The executable's own path gives the child its name in `ps`; but it may have been replaced. */
static const char *executable_path(char path[static PATH_MAX]) {
    ssize_t length = readlink(OWN_EXECUTABLE, path, PATH_MAX - 1);
    path[length > 0 ? length : 0] = '\0';
    struct stat running, named;
    int file = open(OWN_EXECUTABLE, O_PATH | O_CLOEXEC); /* emulators redirect this, but not stat */
    bool same = file >= 0 && fstat(file, &running) == 0 && stat(path, &named) == 0 &&
                running.st_dev == named.st_dev && running.st_ino == named.st_ino;
    if (file >= 0)
        close(file);
    return same ? path : OWN_EXECUTABLE;
}

/* Reads the command line, as it was before `main` took anything out of `argv`. */
static int read_command_line(rk__vector *text) {
    int file = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC), error = 0;
    if (file < 0)
        return errno;
    for (ssize_t got = 1; got != 0 && !error;) {
        if (!rk__vector_grow(text, PATH_MAX)) {
            error = ENOMEM;
            break;
        }
        char *end = (char *)text->items + text->used;
        if ((got = read(file, end, PATH_MAX)) > 0)
            text->used += (size_t)got;
        else if (got == 0)
            *end = '\0';
        else if (errno != EINTR)
            error = errno;
    }
    close(file);
    return error;
}

static bool push(rk__vector *strings, char *string) {
    char **item = rk__vector_push(strings, sizeof string);
    if (item)
        *item = string;
    return item != NULL;
}

static bool list_arguments(rk__vector *arguments, const rk__vector *text) {
    char *all = text->items;
    for (size_t at = 0; at < text->used; at += strlen(all + at) + 1)
        if (!push(arguments, all + at))
            return false;
    return push(arguments, NULL);
}

static bool list_environment(rk__vector *environment, char *ticket) {
    for (char **entry = environ; entry && *entry; entry++)
        if (!push(environment, *entry))
            return false;
    return push(environment, ticket) && push(environment, NULL);
}

static int spawn(pid_t *pid, int socket, char **arguments, char **environment) {
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    char path[PATH_MAX];
    sigemptyset(&none);
    posix_spawn_file_actions_init(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    /* Duplicating a descriptor onto itself keeps it open in this child alone. */
    int error = posix_spawn_file_actions_adddup2(&files, socket, socket);
    if (!error)
        error = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!error)
        error =
            posix_spawn(pid, executable_path(path), &files, &attributes, arguments, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

static int start_with(const rk__ticket *ticket, int socket, pid_t *pid) {
    char variable[128];
    (void)snprintf(variable, sizeof variable, TICKET_VARIABLE "=%d %d %d %d %" PRIu32 " %" PRId64,
                   getpid(), socket, ticket->self, ticket->count, ticket->schedulers,
                   ticket->clock_offset);
    rk__vector text = {0}, arguments = {0}, environment = {0};
    int error = read_command_line(&text);
    if (!error)
        error = list_arguments(&arguments, &text) && list_environment(&environment, variable)
                    ? spawn(pid, socket, arguments.items, environment.items)
                    : ENOMEM;
    rk__vector_free(&environment);
    rk__vector_free(&arguments);
    rk__vector_free(&text);
    return error;
}

/* In a program whose standard streams are closed, a socket must not become one of them. */
static int above_standard_streams(int socket) {
    if (socket > STDERR_FILENO)
        return socket;
    int moved = fcntl(socket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(socket);
    return moved;
}

int rk__start_executable(rk__ticket *ticket, pid_t *pid) {
    /* A set-user-ID child would trust no ticket, take itself for PE 0, and start others. */
    if (getauxval(AT_SECURE))
        return EPERM;
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return errno;
    int ours = above_standard_streams(pair[0]), theirs = above_standard_streams(pair[1]);
    int error = ours < 0 || theirs < 0 ? EMFILE : start_with(ticket, theirs, pid);
    if (theirs >= 0)
        close(theirs);
    if (error && ours >= 0)
        close(ours);
    ticket->socket = ours;
    return error;
}
