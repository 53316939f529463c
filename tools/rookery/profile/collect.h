/* collect.h: has every PE of a program take samples, and gathers them. */
#ifndef TOOL_PROFILE_COLLECT_H
#define TOOL_PROFILE_COLLECT_H

#include "profile/call_tree.h"

typedef struct {
    uint32_t rate;
    int64_t duration;
    bool by_pe; /* each PE gets a branch of the tree */
} profile_settings;

typedef struct {
    call_tree tree;
    char name[64]; /* of the program; any bytes */
    size_t pes;
    int64_t elapsed;
    double cpu_time; /* ns; the sum of whatever the PEs have said */
    uint64_t lost;
} cpu_profile;

/* Samples until the time is up, the program ends or the user interrupts. Warns of a PE that cannot
 * be sampled, and ends the command if none can. */
void collect_profile(const char *os_pid, const profile_settings *settings, cpu_profile *profile);

#endif
