/* cores.c: how many cores this OS process may use, and which a thread is on. */
#include "platform/cores.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static unsigned affinity(void) {
    cpu_set_t sets[8]; /* 8,192 CPUs, the most that Linux supports */
    if (sched_getaffinity(0, sizeof sets, sets) != 0)
        return 1;
    return (unsigned)CPU_COUNT_S(sizeof sets, sets);
}

rk__cpu_set rk__os_affinity(bool of_parent) {
    rk__cpu_set set = {0};
    (void)sched_getaffinity(of_parent ? getppid() : 0, sizeof set, (cpu_set_t *)&set);
    return set;
}

/* Reads the first two numbers of a file. What is missing, or is no number, reads as zero. */
static void read_numbers(const char *folder, const char *name, long long numbers[static 2]) {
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

/* One group's quota in cores, rounded up. Version 2 says "max" for none, and version 1 says -1. */
static size_t group_quota(const char *folder, bool version_2) {
    long long quota[2], period[2];
    read_numbers(folder, version_2 ? "cpu.max" : "cpu.cfs_quota_us", quota);
    if (version_2)
        period[0] = quota[1];
    else
        read_numbers(folder, "cpu.cfs_period_us", period);
    if (quota[0] <= 0 || period[0] <= 0)
        return UINT_MAX;
    return (size_t)((quota[0] - 1) / period[0] + 1);
}

/* A group is also bound by every group above it. */
static size_t tightest_quota(const char *mount, const char *group, bool version_2) {
    char folder[PATH_MAX];
    int base = snprintf(folder, sizeof folder, "%s%s", mount, version_2 ? "" : "/cpu");
    if (base < 0 || (size_t)base >= sizeof folder)
        return UINT_MAX;
    (void)snprintf(folder + base, sizeof folder - (size_t)base, "%s", group);
    size_t cores = UINT_MAX;
    for (;;) {
        cores = rk__min(cores, group_quota(folder, version_2));
        char *slash = strrchr(folder + base, '/');
        if (!slash)
            return cores;
        *slash = '\0';
    }
}

static bool lists_cpu(char *controllers) {
    for (const char *name; (name = strsep(&controllers, ","));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

unsigned rk__cgroup_cores(const char *membership, const char *mount) {
    FILE *file = fopen(membership, "re");
    if (!file)
        return UINT_MAX;
    size_t cores = UINT_MAX;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) { /* ID:CONTROLLERS:PATH */
        line[strcspn(line, "\n")] = '\0';
        char *group = line;
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        if (!group)
            continue;
        bool version_2 = *controllers == '\0';
        if (version_2 || lists_cpu(controllers))
            cores = rk__min(cores, tightest_quota(mount, group, version_2));
    }
    (void)fclose(file);
    return (unsigned)cores;
}

unsigned rk__available_cores(void) {
    return (unsigned)rk__min(affinity(), rk__cgroup_cores("/proc/self/cgroup", "/sys/fs/cgroup"));
}

unsigned rk__os_current_core(void) {
    return (unsigned)sched_getcpu();
}
