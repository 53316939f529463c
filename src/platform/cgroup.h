/* cgroup.h: the limits of the control groups that this OS process is in.
 *
 * Each function takes the file that lists the groups, and the folder where they are mounted. It
 * returns the tightest limit of those groups and their ancestors.
 */
#ifndef RK_PLATFORM_CGROUP_H
#define RK_PLATFORM_CGROUP_H

#include "platform/compiler.h"

#define RK_CGROUP_MEMBERSHIP "/proc/self/cgroup"
#define RK_CGROUP_MOUNT "/sys/fs/cgroup"

/* The quota in cores, rounded up; UINT_MAX if there is none. */
unsigned rk__cgroup_cores(const char *membership, const char *mount);

/* The limit on memory in bytes; SIZE_MAX if there is none. */
size_t rk__cgroup_memory(const char *membership, const char *mount);

/* Reads the first two numbers of one of the kernel's one-line files. What is missing, or is no
 * number, reads as zero. */
void rk__read_kernel_numbers(const char *folder, const char *name, long long numbers[static 2]);

#endif
