/* child.c: a child is executed afresh, never just forked, since its parent may have threads. */
#include "pe/transport/local/child.h"

#include "platform/os.h"
#include "platform/output.h"
#include "platform/socket.h"
#include "platform/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define LAUNCH_VARIABLE "ROOKERY_PE_TICKET"

static rk__launch_info own_launch;
static pid_t launched_pid; /* so that a fork of this OS process is not taken for the PE */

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

__attribute__((constructor(101))) static void read_launch_info(void) {
    const char *launch = rk__os_variable(LAUNCH_VARIABLE);
    if (!launch)
        return;
    char *text;
    pid_t parent = (pid_t)strtol(launch, &text, 10);
    own_launch.socket = (int)strtol(text, &text, 10);
    own_launch.self = (rk_pe)strtol(text, &text, 10);
    own_launch.count = (rk_pe)strtol(text, &text, 10);
    own_launch.schedulers = (uint32_t)strtoul(text, &text, 10);
    own_launch.clock_offset = strtoll(text, &text, 10);
    own_launch.program = strtoull(text, &text, 10);
    rk__os_end_with_parent();
    if (getppid() != parent || own_launch.self < 1 || own_launch.count < 1 ||
        fcntl(own_launch.socket, F_SETFD, FD_CLOEXEC) != 0) {
        rk__last_words("rookery: error: the PE that " LAUNCH_VARIABLE " names is gone\n");
        _exit(EXIT_FAILURE);
    }
    unsetenv(LAUNCH_VARIABLE);
    leave_to_first_pe(SIGINT);
    leave_to_first_pe(SIGHUP);
    launched_pid = getpid();
}

const rk__launch_info *rk__own_launch_info(void) {
    return launched_pid && launched_pid == getpid() ? &own_launch : NULL;
}

static int start_with(const rk__launch_info *launch, int socket, pid_t *pid) {
    char variable[160];
    (void)snprintf(variable, sizeof variable,
                   LAUNCH_VARIABLE "=%d %d %d %d %" PRIu32 " %" PRId64 " %" PRIu64, getpid(),
                   socket, launch->self, launch->count, launch->schedulers, launch->clock_offset,
                   launch->program);
    return rk__os_run_again(variable, socket, pid);
}

int rk__start_executable(rk__launch_info *launch, pid_t *pid) {
    int pair[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) != 0)
        return errno;
    int ours = rk__os_above_standard_streams(pair[0]),
        theirs = rk__os_above_standard_streams(pair[1]);
    int error = ours < 0 || theirs < 0 ? EMFILE : start_with(launch, theirs, pid);
    if (theirs >= 0)
        close(theirs);
    if (error && ours >= 0)
        close(ours);
    launch->socket = ours;
    return error;
}
