/* ticks.c: ticks.h for Linux. */
#include "platform/ticks.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* The kernel checks the counter, and offers it as a clock source only while it is sound. */
bool rk__cpu_ticks_are_steady(void) {
#if defined(__x86_64__)
    char sources[256] = " ";
    int fd = open("/sys/devices/system/clocksource/clocksource0/available_clocksource",
                  O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool steady = read(fd, sources + 1, sizeof sources - 2) > 0 && strstr(sources, " tsc ");
    close(fd);
    return steady;
#else
    return true; /* the architecture promises it */
#endif
}
