/* private_socket.h: a socket by which a program's own user can reach it. */
#ifndef RK_PLATFORM_PRIVATE_SOCKET_H
#define RK_PLATFORM_PRIVATE_SOCKET_H

#include "platform/compiler.h"

/* Whether the program has rights that whoever started it lacks, as a set-user-ID program does. */
bool rk__os_is_privileged(void);

/* Listens under a name that is in no file system, and goes when the program does. Anybody may
 * connect, so ask rk__os_peer_may_inspect. Returns -1 and sets errno if it fails. */
int rk__os_listen_privately(const char *name);

/* Whether the peer of a Unix socket is root, or is a user who could read this program's memory in
 * any case: by the rule of ptrace(2), short of any security module. */
bool rk__os_peer_may_inspect(int fd);

#endif
