/* core_wait.h: how long the system has kept this program's threads waiting for a core. */
#ifndef RK_PLATFORM_CORE_WAIT_H
#define RK_PLATFORM_CORE_WAIT_H

#include <stdint.h>

/* The nanoseconds for which the oldest 256 live threads have been ready but not running, summed; so
 * it falls when one ends. Zero if the system does not say. It reads a file for each thread. */
uint64_t rk__os_core_wait(void);

#endif
