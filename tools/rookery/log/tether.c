/* tether.c: finding a running program's tether, and connecting to it. */
#include "log/tether.h"

#include "live/program.h"
#include "support.h"
#include "telemetry/format.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define HOW_TO_TETHER "start the program with ROOKERY_TELEMETRY_TETHER=on"

enum {
    PATIENCE_MS = 10000
};

int tether_connect(const char *path) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path) {
        errno = ENAMETOOLONG;
        return -1;
    }
    memcpy(address.sun_path, path, strlen(path));
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) != 0) {
        int cause = errno;
        close(fd);
        errno = cause;
        return -1;
    }
    return fd;
}

bool is_process_id(const char *operand) {
    return *operand && operand[strspn(operand, "0123456789")] == '\0' && access(operand, F_OK) != 0;
}

static pid_t parse_process_id(const char *operand) {
    long number = strtol(operand, NULL, 10);
    if (number <= 0 || number > INT_MAX)
        fatal("%s is no file, and no process id", operand);
    return (pid_t)number;
}

static void find_folder(char folder[static PATH_MAX]) {
    rk__tether_folder(folder, PATH_MAX);
    struct stat status;
    if (lstat(folder, &status) == 0 && status.st_uid != geteuid())
        fatal("%s belongs to another user", folder);
}

/* The answer is a log, which is left unread, or else an error. */
static int tether_by_inspector(live_pe *pe) {
    live_ask(pe, RK_REQUEST_TETHER, NULL, 0);
    char first = 0;
    if (pe->fd >= 0 && poll(&(struct pollfd){pe->fd, POLLIN}, 1, PATIENCE_MS) > 0)
        (void)recv(pe->fd, &first, 1, MSG_PEEK);
    if (first != RK_LOG_MAGIC[0]) {
        (void)live_next(pe, &(live_part){0});
        fatal("cannot watch process %d: %s", pe->os_pid, pe->error);
    }
    int fd = pe->fd;
    pe->fd = -1;
    return fd;
}

int tether_of_process(const char *os_pid) {
    pid_t number = parse_process_id(os_pid);
    char folder[PATH_MAX], path[PATH_MAX + 32], error[400] = "";
    find_folder(folder);
    (void)snprintf(path, sizeof path, "%s/%d.sock", folder, number);
    int fd = tether_connect(path);
    live_program program;
    if (fd < 0 && live_try_open(&program, number, error, sizeof error)) {
        for (size_t i = 0; i < program.count; i++)
            if (program.pes[i].os_pid == number)
                fd = tether_by_inspector(&program.pes[i]);
        live_close(&program);
    }
    if (fd < 0)
        fatal("process %d has no tether; " HOW_TO_TETHER "%s%s", number, *error ? ". And " : "",
              error);
    return fd;
}

static void add_process_id(rk__vector *names, rk__table *added, pid_t os_pid) {
    char text[16];
    (void)snprintf(text, sizeof text, "%d", os_pid);
    if ((*table_slot(added, (uint64_t)os_pid))++ == 0)
        *VECTOR_PUSH(names, char *) = must(strdup(text));
}

static void add_program(rk__vector *names, rk__table *added, pid_t os_pid) {
    live_program program;
    char error[400];
    bool is_known = live_try_open(&program, os_pid, error, sizeof error), is_alone = !is_known;
    for (size_t i = 0; i < program.count; i++)
        is_alone |= program.pes[i].os_pid == os_pid && program.pes[i].hello.pe != 0;
    if (is_alone)
        add_process_id(names, added, os_pid);
    for (size_t i = 0; i < program.count && !is_alone; i++) {
        if (program.pes[i].fd >= 0)
            add_process_id(names, added, program.pes[i].os_pid);
        else
            warning("PE %d is left out: %s", program.pes[i].hello.pe, program.pes[i].error);
    }
    live_close(&program);
}

rk__vector tether_expand(char *const *operands, size_t count) {
    rk__vector names = {0};
    rk__table added = {0};
    for (size_t i = 0; i < count; i++) {
        if (is_process_id(operands[i]))
            add_program(&names, &added, parse_process_id(operands[i]));
        else
            *VECTOR_PUSH(&names, char *) = must(strdup(operands[i]));
    }
    rk__table_clear(&added);
    return names;
}

/* The OS process that stands for the program of `os_pid`: its first PE on this machine. */
static pid_t first_pe_of(const rk__vector *sockets, pid_t os_pid) {
    const live_socket *first = NULL;
    RK_FOR_EACH_IN(live_socket, found, sockets) {
        first = first && first->program == found->program ? first : found;
        if (found->os_pid == os_pid)
            return first->os_pid;
    }
    return os_pid;
}

rk__vector tether_find_only_program(void) {
    char folder[PATH_MAX], list[200] = "";
    find_folder(folder);
    rk__vector sockets = {0}, names = {0};
    rk__table programs = {0}, added = {0};
    live_find_sockets(&sockets);
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        char *rest;
        long pid = strtol(entry->d_name, &rest, 10);
        if (pid <= 0 || pid > INT_MAX || strcmp(rest, ".sock") != 0 || kill((pid_t)pid, 0) != 0)
            continue;
        pid_t first = first_pe_of(&sockets, (pid_t)pid);
        if ((*table_slot(&programs, (uint64_t)first))++ == 0)
            (void)snprintf(list + strlen(list), sizeof list - strlen(list), " %d", first);
        add_process_id(&names, &added, (pid_t)pid);
    }
    if (entries)
        closedir(entries);
    if (programs.count == 0)
        fatal(
            "no running program has a tether in %s; name one by its process id, which `rookery ps` "
            "lists, or " HOW_TO_TETHER,
            folder);
    if (programs.count > 1)
        fatal("%u programs have a tether; name one by its process id:%s", programs.count, list);
    rk__table_clear(&programs);
    rk__table_clear(&added);
    rk__vector_free(&sockets);
    return names;
}
