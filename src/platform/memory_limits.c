/* memory_limits.c: memory_limits.h for Linux. */
#include "platform/memory_limits.h"

#include "platform/cgroup.h"
#include "platform/os.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    NEVER_OVERCOMMIT = 2,     /* a value of vm.overcommit_memory */
    DEFAULT_MAP_COUNT = 65530 /* for when /proc is not mounted */
};

static size_t soft_limit(struct rlimit limit) {
    return limit.rlim_cur == RLIM_INFINITY ? SIZE_MAX : limit.rlim_cur;
}

static size_t vm_setting(const char *name, size_t otherwise) {
    long long numbers[2];
    rk__read_kernel_numbers("/proc/sys/vm", name, numbers);
    return numbers[0] > 0 ? (size_t)numbers[0] : otherwise;
}

static size_t commit_limit(void) {
    static const char key[] = "CommitLimit:";
    bool enforced = vm_setting("overcommit_memory", 0) == NEVER_OVERCOMMIT;
    FILE *file = enforced ? fopen("/proc/meminfo", "re") : NULL;
    if (!file)
        return SIZE_MAX;
    size_t limit = SIZE_MAX;
    for (char line[128]; fgets(line, sizeof line, file);)
        if (strncmp(line, key, strlen(key)) == 0)
            limit = strtoull(line + strlen(key), NULL, 10) << 10;
    (void)fclose(file);
    return limit;
}

rk__memory_limits rk__os_memory_limits(void) {
    /* The kernel puts these random bytes at the top of the address space, which is as small
     * as 2^39 bytes on some AArch64 systems. */
    size_t addressable = (size_t)1 << rk__log2_ceil(getauxval(AT_RANDOM));
    struct rlimit space = {.rlim_cur = RLIM_INFINITY}, data = space;
    (void)getrlimit(RLIMIT_AS, &space);
    (void)getrlimit(RLIMIT_DATA, &data);
    long pages = sysconf(_SC_PHYS_PAGES);
    return (rk__memory_limits){.address_space = rk__min(soft_limit(space), addressable),
                               .data = soft_limit(data),
                               .commit = commit_limit(),
                               .group = rk__cgroup_memory(RK_CGROUP_MEMBERSHIP, RK_CGROUP_MOUNT),
                               .machine = pages > 0 ? (size_t)pages * rk__os_page_size() : SIZE_MAX,
                               .mappings = vm_setting("max_map_count", DEFAULT_MAP_COUNT)};
}
