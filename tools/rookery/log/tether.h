/* tether.h: reaching a running program. */
#ifndef TOOL_LOG_TETHER_H
#define TOOL_LOG_TETHER_H

/* A socket connected to the tether at `path`, or -1 with errno. */
int tether_connect(const char *path);

#endif
