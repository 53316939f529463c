/* label.h: what a process is called in reports and in telemetry: its registered name, or else its
 * label, or else the name of its function. */
#ifndef RK_PROCESS_LABEL_H
#define RK_PROCESS_LABEL_H

#include "process/process.h"

#define RK_LABEL_SIZE 64

/* Labels a process that is locked or has not been published. False if memory has run out. */
bool rk__label_set(rk_proc *proc, const char *label);
void rk__label_free(char *label);

/* Writes the label, or the function's name, of the local process `pid`; with `by_name`, its
 * registered name comes first. False, with an empty text, if it has ended. Any thread may call. */
bool rk__describe(rk_term pid, bool by_name, char text[static RK_LABEL_SIZE]);

/* The name of a process that has only its function, which is null for an attached thread. The
 * runtime's own lose their prefix: a process that runs rk__supervisor is a `supervisor`. */
void rk__origin_name(rk_proc_fn *origin, char text[static RK_LABEL_SIZE]);

/* As rk__describe, for the running process, with no lock, for a signal handler. */
void rk__describe_unlocked(rk_proc *self, char text[static RK_LABEL_SIZE]);

/* The same, except that it returns the function that names the process, and writes nothing, if the
 * process has no name or label. */
rk_proc_fn *rk__label_unlocked(rk_proc *self, char text[static RK_LABEL_SIZE]);

/* Emit the events of a spawn and an exit, for a caller that has found their kinds on. */
RK_COLD void rk__note_spawn(rk_term pid, rk_term parent, bool linked);
RK_COLD void rk__note_exit(rk_proc *self, rk_term reason);

/* A reason as a string field: only its leading atom, so that the strings in a log stay few. */
uint64_t rk__reason_label(rk_term reason);

/* Gives the log the name of `pid`, if one of `kinds` is on. */
void rk__note_label(rk_term pid, uint32_t kinds);

#endif
