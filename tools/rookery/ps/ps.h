/* ps.h: what `rookery ps` shows, for other verbs. */
#ifndef TOOL_PS_PS_H
#define TOOL_PS_PS_H

#include <stdio.h>
#include <sys/types.h>

/* Writes the findings and the groups of a running program, or else why it cannot. */
void describe_hang(pid_t os_pid, FILE *file);

#endif
