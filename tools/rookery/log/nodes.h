/* nodes.h: the short numbers that stand for PEs in a log_pid, which has no room for a PE's own.
 *
 * Each new worker has a new PE number, so a service that runs for long reaches millions. The first
 * PEs are their own nodes, and the others get one as they are met.
 */
#ifndef TOOL_LOG_NODES_H
#define TOOL_LOG_NODES_H

#include "log/event.h"

/* Once all are taken, the node that was given out longest ago passes to the next PE, with a
 * warning; but never one that was asked for with `keep`. */
uint32_t node_of_pe(uint32_t pe, bool keep);

uint32_t pe_of_node(uint32_t node);

/* Ends the numbering, once no pid of the logs that were read is to be printed. */
void nodes_forget(void);

#endif
