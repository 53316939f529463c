/* subprocess.h: running other programs.
 *
 * A subprocess has an owner, the process that started it, and is ended when its owner ends. It
 * inherits no descriptor but its three streams, and no signal is blocked or ignored in it.
 *
 * It leads a process group of its own. Signals go to that whole group, and whatever is left of the
 * group when the subprocess exits is killed. Needs Linux 5.4.
 */
#ifndef ROOKERY_SUBPROCESS_H
#define ROOKERY_SUBPROCESS_H

#include "base.h"
#include "socket.h"
#include "time.h"

RK_BEGIN_DECLS

/** What a standard stream of a subprocess is. */
typedef enum rk_stdio {
    RK_STDIO_DEFAULT, /**< a pipe; but rk_subprocess_start leaves `errors` as this program's */
    RK_STDIO_PIPE,
    RK_STDIO_NULL,    /**< /dev/null */
    RK_STDIO_INHERIT, /**< this program's own */
    RK_STDIO_MERGE    /**< for `errors` only: wherever `output` goes */
} rk_stdio;

/** How to run a program. */
typedef struct rk_subprocess_options {
    const char *folder; /**< to run it in; default: this program's */
    /** Changes to this program's environment, with a null at the end: "NAME=value" sets a variable,
     * and "NAME" removes it. Name each once. */
    const char *const *environment;
    rk_stdio input, output, errors;
    rk_framing framing; /**< of the pipes; that of `errors` has only RK_FRAME_LINE, or none */
    size_t max_frame;   /**< as for a socket */
    size_t max_output;  /**< what rk_subprocess_run collects of both streams; default 64 MiB */
    rk_time timeout;    /**< after which it is ended; default: none */
    rk_time grace; /**< ending it sends SIGTERM, and SIGKILL this much later; default: at once */
    bool empty_environment; /**< start from no variables at all */
    bool shell;             /**< argv[0] is a command for /bin/sh, and the rest are its $1, $2... */
    /** Leave it in this program's process group: it can then read the terminal and gets Ctrl-C, and
     * its descendants are left alone. */
    bool same_group;
    uint64_t reserved[8];
} rk_subprocess_options;

/** A program that has been started. Keep it in a local variable, since it holds terms. */
typedef struct rk_subprocess {
    /** The process that watches over the program, and ends when the program has been reaped.
     * Killing that process kills the program. */
    rk_term pid;
    /** Our ends of its pipes, as streams for the calls of socket.h; RK_NONE for what is no pipe.
     * Closing `input` ends the program's input. They stay open after it exits, until closed. */
    rk_term input, output, errors;
    int64_t os_pid;
    uint64_t reserved[3];
} rk_subprocess;

/** Starts the program `argv[0]` with the arguments `argv`, which end in a null. A name with no
 * slash is looked for in the PATH that the program gets, or else in this program's; a relative path
 * starts from `folder`. `options` may be null. Yields.
 *
 * When the program has ended, `self` gets one message, `{exited, Pid, Status}`. Status is its exit
 * code, `{signal, Number}` or `timeout`; or `unknown` if the host reaped it, before Linux 6.15.
 * Output may still be unread by then.
 *
 * A program that cannot be run gives the reason `{program, Name, Errno}` or `{folder, Path,
 * Errno}`, with RK_NOT_FOUND for `enoent`. A lack of descriptors or processes is RK_LIMIT. */
RK_API RK_NODISCARD rk_status rk_subprocess_start(rk_proc *self, const char *const *argv,
                                                  const rk_subprocess_options *options,
                                                  rk_subprocess *subprocess);

/** Sends the signal `number` to the program, unless it has exited. Yields. */
RK_API void rk_subprocess_signal(rk_proc *self, const rk_subprocess *subprocess, int number);

/** Closes the pipes, and ends the program if it still runs. Its owner gets the message as usual.
 * Yields. */
RK_API void rk_subprocess_close(rk_proc *self, const rk_subprocess *subprocess);

/** What came of rk_subprocess_run. */
typedef struct rk_subprocess_result {
    rk_term status;         /**< as in the message `exited` */
    rk_term output, errors; /**< binaries; empty for what was no pipe */
    uint64_t reserved[3];
} rk_subprocess_result;

/** Runs a program to its end: gives it the iolist `input`, which may be RK_NONE, and collects what
 * it writes, with no framing. `result` may be null. It leaves nothing in the mailbox. Yields.
 *
 * Returns RK_OK for the exit code 0, and RK_EXITED, with the status as the reason, for any other
 * end. Returns RK_TIMEOUT, or RK_LIMIT with the reason `max_output`, if it had to end the program.
 * All of these fill in `result`. Otherwise it fails as rk_subprocess_start does. */
RK_API RK_NODISCARD rk_status rk_subprocess_run(rk_proc *self, const char *const *argv,
                                                rk_term input, const rk_subprocess_options *options,
                                                rk_subprocess_result *result);

RK_END_DECLS

#endif
