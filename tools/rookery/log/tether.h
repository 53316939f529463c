/* tether.h: reaching a running program. */
#ifndef TOOL_LOG_TETHER_H
#define TOOL_LOG_TETHER_H

#include "util/vector.h"

/* A socket connected to the tether at `path`, or -1 with errno. */
int tether_connect(const char *path);

/* Whether `operand` is a process id, and names no file. */
bool is_process_id(const char *operand);

/* A socket on which that OS process sends its log: by its default tether, or else through its
 * inspector. Any failure ends the command. */
int tether_of_process(const char *os_pid);

/* These two return a vector of strings for free(). */

/* The operands, with the process id of PE 0 or of a launcher replaced by those of all its PEs. */
rk__vector tether_expand(char *const *operands, size_t count);

/* The process ids of this user's only program that has default tethers. Else ends the command. */
rk__vector tether_find_only_program(void);

#endif
