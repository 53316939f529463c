/* thread_probe.c: thread_probe.h for Linux. */
#include "platform/thread_probe.h"

#include "platform/os.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int rk__os_thread_id(void) {
    return (int)syscall(SYS_gettid);
}

/* pthread_getcpuclockid gives the same, but needs a handle, which is undefined once the thread has
 * been joined. */
clockid_t rk__os_thread_clock(int thread) {
    return (clockid_t)(~(unsigned)thread << 3 | 6);
}

int64_t rk__os_thread_cpu_time(int thread) {
    struct timespec time;
    if (clock_gettime(rk__os_thread_clock(thread), &time) != 0)
        return 0;
    return (int64_t)time.tv_sec * RK_NS_PER_SECOND + time.tv_nsec;
}

rk__thread_state rk__os_thread_state(int thread) {
    char path[48], text[64] = "";
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return RK_THREAD_UNKNOWN;
    /* The state follows the thread's name, which is in brackets and may hold any character. */
    const char *name_end = read(fd, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    close(fd);
    if (!name_end || !name_end[1])
        return RK_THREAD_UNKNOWN;
    return name_end[2] == 'S' || name_end[2] == 'D' ? RK_THREAD_ASLEEP : RK_THREAD_RUNNABLE;
}

long rk__os_thread_sleeps(void) {
    struct rusage usage;
    return getrusage(RUSAGE_THREAD, &usage) == 0 ? usage.ru_nvcsw : 0;
}
