/* budget.h: how many stacks there can be. */
#ifndef RK_SCHED_STACK_BUDGET_H
#define RK_SCHED_STACK_BUDGET_H

#include "platform/memory_limits.h"

typedef struct {
    size_t private_stacks, shared_stacks;
    const char *bound_by; /* for the log: what keeps `private_stacks` from being more */
} rk__stack_budget;

/* `wanted` is the option `stacks`: SIZE_MAX for unlimited, and zero to make every task that may
 * share do so. A stack takes `span` bytes of address space, and two mappings unless its guard is a
 * guard region. */
rk__stack_budget rk__stacks_budget(size_t wanted, size_t span, bool guard_regions,
                                   const rk__memory_limits *limits);

#endif
