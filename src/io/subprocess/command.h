/* command.h: from a user's arguments and options to a running program. */
#ifndef RK_IO_SUBPROCESS_COMMAND_H
#define RK_IO_SUBPROCESS_COMMAND_H

#include "platform/child.h"
#include "rookery/subprocess.h"

typedef struct {
    int error;      /* zero or an errno */
    bool of_folder; /* the folder is at fault, and not the program */
} rk__launch_fault;

/* Finds the program, and starts it with `streams`, which are as in rk__os_command. It blocks on the
 * file system and on the child, and makes no call of the runtime's that could yield or fail. */
rk__launch_fault rk__command_launch(const char *const *argv, const rk_subprocess_options *options,
                                    const int streams[3], rk__os_child *child);

#endif
