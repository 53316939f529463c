/* short_name.h: C++ names, cut down to what a flame graph has room for. */
#ifndef TOOL_PROFILE_SHORT_NAME_H
#define TOOL_PROFILE_SHORT_NAME_H

/* A copy for free(), without the return type, template arguments and parameters. */
char *short_name(const char *function);

#endif
