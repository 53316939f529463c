/* subprocess.c: subprocess.h for Linux. */
#include "platform/subprocess.h"

#include "platform/executable.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Reads the command line as it was before `main` took anything out of `argv`: strings, each with
 * its NUL. The caller frees `*text`, also after a failure. */
static int read_command_line(char **text, size_t *size) {
    FILE *file = fopen("/proc/self/cmdline", "re");
    if (!file)
        return errno;
    FILE *copy = open_memstream(text, size);
    for (int byte; copy && (byte = getc(file)) != EOF;)
        (void)putc(byte, copy);
    int error = ferror(file) ? EIO : !copy || ferror(copy) ? ENOMEM : 0;
    (void)fclose(file);
    return copy && fclose(copy) != 0 ? ENOMEM : error;
}

static char **list_arguments(char *text, size_t size) {
    char **list = (char **)calloc(size + 1, sizeof *list); /* each takes a byte at least */
    for (size_t at = 0, count = 0; list && at < size; at += strlen(text + at) + 1)
        list[count++] = text + at;
    return list;
}

static char **list_environment(char *added) {
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **list = (char **)calloc(count + 2, sizeof *list);
    for (size_t i = 0; list && i <= count; i++)
        list[i] = i < count ? environ[i] : added;
    return list;
}

static int spawn(pid_t *pid, int fd, char **arguments, char **environment) {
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
    int error = posix_spawn_file_actions_adddup2(&files, fd, fd);
    if (!error)
        error = posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!error)
        error = posix_spawn(pid, rk__executable_path(path), &files, &attributes, arguments,
                            environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

int rk__os_run_again(char *variable, int fd, pid_t *child) {
    char *text = NULL;
    size_t size = 0;
    int error = getauxval(AT_SECURE) ? EPERM : read_command_line(&text, &size);
    if (!error) {
        char **arguments = list_arguments(text, size), **environment = list_environment(variable);
        error = arguments && environment ? spawn(child, fd, arguments, environment) : ENOMEM;
        free((void *)environment);
        free((void *)arguments);
    }
    free(text);
    return error;
}

int rk__os_watch_child(pid_t child) {
    return (int)syscall(SYS_pidfd_open, child, 0);
}

void rk__os_end_with_parent(void) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}
