/* sockets.c: see sockets.h. */
#include "live/sockets.h"

#include "inspect/protocol.h"
#include "support.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* A line reads "address: references protocol flags type state inode name". */
static bool parse_listener(const char *line, live_socket *found) {
    static const char listens[] = " 00010000 0001 01 ", prefix[] = " @rookery/";
    const char *name = strstr(line, prefix);
    if (!name || !strstr(line, listens))
        return false;
    char *at;
    found->program = strtoull(name + strlen(prefix), &at, 16);
    found->pe = *at == '/' ? (int32_t)strtol(at + 1, &at, 10) : -1;
    found->os_pid = *at == '/' ? (int32_t)strtol(at + 1, &at, 10) : 0;
    found->nonce = *at == '/' ? strtoull(at + 1, &at, 16) : 0;
    return found->pe >= 0 && found->os_pid > 0 && *at == '\n';
}

static int by_program_and_pe(const void *left, const void *right) {
    const live_socket *a = left, *b = right;
    return a->program != b->program ? RK_ORDER_OF(a->program, b->program)
                                    : RK_ORDER_OF(a->pe, b->pe);
}

void live_find_sockets(rk__vector *sockets) {
    FILE *list = fopen("/proc/net/unix", "re");
    if (!list)
        fatal("cannot read /proc/net/unix: %s", strerror(errno));
    live_socket found;
    for (char line[512]; fgets(line, sizeof line, list);)
        if (parse_listener(line, &found))
            *VECTOR_PUSH(sockets, live_socket) = found;
    (void)fclose(list);
    VECTOR_SORT(sockets, live_socket, by_program_and_pe);
}

int live_connect(const live_socket *to, uid_t *user) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, RK_INSPECTOR_NAME,
                          to->program, to->pe, to->os_pid, to->nonce);
    socklen_t size = (socklen_t)offsetof(struct sockaddr_un, sun_path) + 1 + (socklen_t)length;
    struct ucred peer = {0};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool is_open = fd >= 0 && connect(fd, (struct sockaddr *)&address, size) == 0 &&
                   getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0;
    int cause = is_open ? ECONNREFUSED : errno;
    *user = peer.uid;
    if (is_open && peer.pid == to->os_pid)
        return fd;
    if (fd >= 0)
        close(fd);
    errno = cause;
    return -1;
}

/* The file reads "pid (name) state parent ...", and the name may hold any character. Returns the
 * parent, or zero. */
static pid_t read_stat(pid_t os_pid, char *name, size_t size) {
    char path[32], text[256] = "";
    (void)snprintf(path, sizeof path, "/proc/%d/stat", os_pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    (void)fclose(file);
    const char *first = strchr(text, '('), *last = strrchr(text, ')');
    if (!first || !last || strlen(last) < sizeof ") S ")
        return 0;
    (void)snprintf(name, size, "%.*s", (int)(last - first - 1), first + 1);
    return (pid_t)strtol(last + strlen(") S "), NULL, 10);
}

bool descends_from(pid_t os_pid, pid_t ancestor) {
    char name[64];
    while (os_pid > 1 && os_pid != ancestor)
        os_pid = read_stat(os_pid, name, sizeof name);
    return os_pid == ancestor && ancestor > 1;
}

void live_list(rk__vector *entries) {
    rk__vector sockets = {0};
    live_find_sockets(&sockets);
    const live_socket *last = NULL;
    live_entry *entry = NULL;
    RK_FOR_EACH_IN(live_socket, found, &sockets) {
        if (kill(found->os_pid, 0) != 0)
            continue;
        if (!last || last->program != found->program) {
            entry = VECTOR_PUSH(entries, live_entry);
            *entry = (live_entry){.os_pid = found->os_pid};
            read_stat(found->os_pid, entry->name, sizeof entry->name);
        }
        entry->pes++;
        last = found;
    }
    rk__vector_free(&sockets);
}
