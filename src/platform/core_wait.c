/* core_wait.c: reads the second field of each thread's `schedstat`, its time on a run queue. */
#include "platform/core_wait.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_THREADS = 256
};

static uint64_t wait_of(DIR *threads, const char *thread) {
    char path[64], text[80] = "";
    (void)snprintf(path, sizeof path, "%.20s/schedstat", thread);
    int fd = openat(dirfd(threads), path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    const char *second = read(fd, text, sizeof text - 1) > 0 ? strchr(text, ' ') : NULL;
    close(fd);
    return second ? strtoull(second, NULL, 10) : 0;
}

uint64_t rk__os_core_wait(void) {
    DIR *threads = opendir("/proc/self/task");
    if (!threads)
        return 0;
    uint64_t total = 0;
    const struct dirent *entry;
    for (int seen = 0; seen < MOST_THREADS && (entry = readdir(threads));) {
        if (entry->d_name[0] == '.')
            continue;
        total += wait_of(threads, entry->d_name);
        seen++;
    }
    closedir(threads);
    return total;
}
