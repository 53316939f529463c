/* subprocess.h: starting this executable again, and tying the child's life to its parent's. */
#ifndef RK_PLATFORM_SUBPROCESS_H
#define RK_PLATFORM_SUBPROCESS_H

#include <sys/types.h>

/* Executes this program afresh, with its first command line and with `variable`, as NAME=VALUE,
 * added to the environment. The child inherits `fd`, and reads nothing from standard input. Returns
 * zero or an errno: EPERM for a set-user-ID program, whose child would not trust the variable. */
int rk__os_run_again(char *variable, int fd, pid_t *child);

/* A descriptor that becomes readable when `child` ends; -1 if the system has no such thing. */
int rk__os_watch_child(pid_t child);

/* Has this OS process killed when the thread that started it ends. */
void rk__os_end_with_parent(void);

#endif
