/* child.h: starting, signalling and reaping a child program.
 *
 * A child is known by a descriptor, which is readable once it has exited. So nothing here handles
 * SIGCHLD, or waits for any child but that one.
 */
#ifndef RK_PLATFORM_CHILD_H
#define RK_PLATFORM_CHILD_H

#include "platform/compiler.h"

#include <sys/types.h>

typedef struct {
    const char *path;
    const char *const *arguments, *const *environment;
    int folder;     /* from rk__os_open_folder, or AT_FDCWD */
    int streams[3]; /* the descriptors to become its 0, 1 and 2; -1 leaves ours */
    bool own_group;
} rk__os_command;

typedef struct {
    pid_t pid;
    int fd;
    bool own_group;
} rk__os_child;

typedef struct {
    enum {
        RK_CHILD_END_UNKNOWN,
        RK_CHILD_END_EXIT,
        RK_CHILD_END_SIGNAL
    } how;
    int number; /* the exit code, or the signal */
} rk__os_child_end;

/* As pipe, but both ends are closed on exec. */
int rk__os_pipe(int ends[2]);

/* A descriptor of a folder that can be entered; or -1, with errno set. */
int rk__os_open_folder(const char *path);

/* Starts a child with no other descriptor, no signal blocked, and every signal at its default. It
 * blocks until the program has been executed. Returns zero or an errno, and leaves `fd` at -1 then.
 */
int rk__os_child_start(const rk__os_command *command, rk__os_child *child);

/* Signals the child, and its group if it was given one. False if the child cannot be signalled. */
bool rk__os_child_signal(const rk__os_child *child, int number);

/* Kills the child and what is left of its group, reaps it, and closes its descriptor. If the child
 * had not exited yet, this blocks until it has. */
rk__os_child_end rk__os_child_finish(const rk__os_child *child);

#endif
