/* sockets.h: the inspectors that listen on this machine, as the names of their sockets tell. A name
 * proves nothing, since anybody may take one: whoever connects checks the peer. */
#ifndef TOOL_LIVE_SOCKETS_H
#define TOOL_LIVE_SOCKETS_H

#include "util/vector.h"

#include <sys/types.h>

typedef struct {
    uint64_t program;
    int32_t pe, os_pid;
    uint64_t nonce;
} live_socket;

/* Fills a vector of live_socket, in the order of program and PE. */
void live_find_sockets(rk__vector *sockets);

/* A non-blocking connection, if the socket does belong to its OS process; or -1, with errno set.
 * Stores the user of that process. */
int live_connect(const live_socket *to, uid_t *user);

typedef struct {
    pid_t os_pid; /* of its first PE on this machine */
    size_t pes;
    char name[64]; /* any bytes */
} live_entry;

/* Fills a vector with a live_entry for each program of this user's; for root, of any user's. It
 * connects to none of them. */
void live_list(rk__vector *entries);

/* Whether `os_pid` was started by `ancestor`, directly or not. */
bool descends_from(pid_t os_pid, pid_t ancestor);

#endif
