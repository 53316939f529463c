/* memory_limits.h: how much memory the system lets this OS process map and use. */
#ifndef RK_PLATFORM_MEMORY_LIMITS_H
#define RK_PLATFORM_MEMORY_LIMITS_H

#include "platform/compiler.h"

/* SIZE_MAX stands for no limit. */
typedef struct {
    /* Bytes that are mapped, whether or not they are ever touched. */
    size_t address_space; /* `ulimit -v`, or else all that the processor can address */
    size_t data;          /* `ulimit -d` */
    size_t commit;        /* for the whole system, where it is set never to overcommit */

    /* Bytes that are touched. */
    size_t group; /* the cgroup's */
    size_t machine;

    size_t mappings; /* a count */
} rk__memory_limits;

rk__memory_limits rk__os_memory_limits(void);

#endif
