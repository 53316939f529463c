/* cgroup.c: cgroup.h for both versions of Linux's control groups. */
#include "platform/cgroup.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Reads the limit of the one group in `folder`; SIZE_MAX if it sets none. */
typedef size_t limit_reader(const char *folder, bool version_2);

void rk__read_kernel_numbers(const char *folder, const char *name, long long numbers[static 2]) {
    char path[PATH_MAX + 32], line[64];
    numbers[0] = numbers[1] = 0;
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fgets(line, sizeof line, file)) {
        char *rest = NULL;
        numbers[0] = strtoll(line, &rest, 10);
        numbers[1] = strtoll(rest, NULL, 10);
    }
    (void)fclose(file);
}

/* Version 2 says "max" for no quota, and version 1 says -1. */
static size_t read_cores(const char *folder, bool version_2) {
    long long quota[2], period[2];
    rk__read_kernel_numbers(folder, version_2 ? "cpu.max" : "cpu.cfs_quota_us", quota);
    if (version_2)
        period[0] = quota[1];
    else
        rk__read_kernel_numbers(folder, "cpu.cfs_period_us", period);
    if (quota[0] <= 0 || period[0] <= 0)
        return SIZE_MAX;
    return (size_t)((quota[0] - 1) / period[0] + 1);
}

/* Version 2 says "max" for no limit, and version 1 gives a number near 2^63. */
static size_t read_memory(const char *folder, bool version_2) {
    long long bytes[2];
    rk__read_kernel_numbers(folder, version_2 ? "memory.max" : "memory.limit_in_bytes", bytes);
    return bytes[0] > 0 ? (size_t)bytes[0] : SIZE_MAX;
}

/* A group is also bound by every group above it. Version 1 has a `hierarchy` for each controller,
 * and version 2 only one, which has no name. */
static size_t tightest_above(const char *mount, const char *hierarchy, const char *group,
                             limit_reader *read_limit) {
    char folder[PATH_MAX];
    int base = snprintf(folder, sizeof folder, "%s/%s", mount, hierarchy);
    if (base < 0 || (size_t)base >= sizeof folder)
        return SIZE_MAX;
    (void)snprintf(folder + base, sizeof folder - (size_t)base, "%s", group);
    size_t limit = SIZE_MAX;
    for (;;) {
        limit = rk__min(limit, read_limit(folder, *hierarchy == '\0'));
        char *slash = strrchr(folder + base, '/');
        if (!slash)
            return limit;
        *slash = '\0';
    }
}

static bool lists(char *controllers, const char *wanted) {
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, wanted) == 0)
            return true;
    return false;
}

static size_t tightest(const char *membership, const char *mount, const char *controller,
                       limit_reader *read_limit) {
    FILE *file = fopen(membership, "re");
    if (!file)
        return SIZE_MAX;
    size_t limit = SIZE_MAX;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) { /* ID:CONTROLLERS:PATH */
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group)
            continue;
        const char *hierarchy = *controllers == '\0' ? "" : controller;
        if (*hierarchy == '\0' || lists(controllers, controller))
            limit = rk__min(limit, tightest_above(mount, hierarchy, group, read_limit));
    }
    (void)fclose(file);
    return limit;
}

unsigned rk__cgroup_cores(const char *membership, const char *mount) {
    return (unsigned)rk__min(UINT_MAX, tightest(membership, mount, "cpu", read_cores));
}

size_t rk__cgroup_memory(const char *membership, const char *mount) {
    return tightest(membership, mount, "memory", read_memory);
}
