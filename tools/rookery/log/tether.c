/* tether.c: finding a running program's tether, and connecting to it. */
#include "log/tether.h"

#include "log/reader.h"
#include "support.h"
#include "telemetry/format.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define HOW_TO_TETHER "start the program with ROOKERY_TELEMETRY_TETHER=on"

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

/* The OS process that is the only one of this user's with a tether in `folder`. */
static long only_tethered_process(const char *folder) {
    char list[200] = "";
    long found = 0;
    size_t count = 0;
    DIR *entries = opendir(folder);
    for (const struct dirent *entry; entries && (entry = readdir(entries));) {
        char *rest;
        long pid = strtol(entry->d_name, &rest, 10);
        if (pid <= 0 || pid > INT_MAX || strcmp(rest, ".sock") != 0 || kill((pid_t)pid, 0) != 0)
            continue;
        (void)snprintf(list + strlen(list), sizeof list - strlen(list), " %ld", pid);
        found = pid;
        count++;
    }
    if (entries)
        closedir(entries);
    if (count == 0)
        fatal("no running program has a tether in %s; " HOW_TO_TETHER, folder);
    if (count > 1)
        fatal("%zu programs have a tether; name one by its process id:%s", count, list);
    return found;
}

char *reader_find_tether(const char *name) {
    if (name && (name[strspn(name, "0123456789")] != '\0' || access(name, F_OK) == 0))
        return must(strdup(name));
    char folder[PATH_MAX], *path;
    rk__tether_folder(folder, sizeof folder);
    struct stat status;
    if (lstat(folder, &status) == 0 && status.st_uid != geteuid())
        fatal("%s belongs to another user", folder);
    long pid = name ? strtol(name, NULL, 10) : only_tethered_process(folder);
    must(asprintf(&path, "%s/%ld.sock", folder, pid) < 0 ? NULL : path);
    if (access(path, F_OK) != 0)
        fatal("process %ld has no tether; " HOW_TO_TETHER, pid);
    return path;
}
