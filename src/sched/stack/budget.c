/* budget.c: stacks take a small part of each limit, and leave the rest to heaps and libraries. */
#include "sched/stack/budget.h"

#include "platform/os.h"

enum {
    PRIVATE_SHARE = 8, /* private stacks take at most an eighth of a limit on bytes, */
    SHARED_SHARE = 4,  /* and shared stacks a quarter as much again */
    MAPPING_SHARE = 4, /* at two mappings each, half of the mappings */
    MOST_SHARED = 2048,
    FEWEST_SHARED = 2,
    TABLE_ENTRY = 8 /* bytes of page table for each page */
};

rk__stack_budget rk__stacks_budget(size_t wanted, size_t span, bool guard_regions,
                                   const rk__memory_limits *limits) {
    /* A waiting task has touched one page. Page tables cover the whole of its stack, unless the
     * stack is so large that only the tables at its two ends exist. */
    size_t page = rk__os_page_size();
    size_t resident = page + rk__min(span / page * TABLE_ENTRY, 2 * page);
    const struct {
        size_t stacks;
        const char *name;
    } bounds[] = {
        {limits->address_space / PRIVATE_SHARE / span, "the limit on address space"},
        {limits->data / PRIVATE_SHARE / span, "the limit on data"},
        {limits->commit / PRIVATE_SHARE / span, "the system's limit on committed memory"},
        {limits->group / PRIVATE_SHARE / resident, "the cgroup's limit on memory"},
        {wanted == SIZE_MAX ? SIZE_MAX : limits->machine / PRIVATE_SHARE / resident,
         "the machine's memory"},
        {guard_regions ? SIZE_MAX : limits->mappings / MAPPING_SHARE, "vm.max_map_count"},
    };

    rk__stack_budget budget = {wanted, wanted ? rk__min(wanted, MOST_SHARED) : FEWEST_SHARED,
                               "the option `stacks`"};
    for (size_t i = 0; i < RK_COUNT_OF(bounds); i++) {
        size_t allowed = rk__max(1, bounds[i].stacks);
        if (allowed < budget.private_stacks) {
            budget.private_stacks = allowed;
            budget.bound_by = bounds[i].name;
        }
        budget.shared_stacks = rk__min(budget.shared_stacks, rk__max(1, allowed / SHARED_SHARE));
    }
    return budget;
}
