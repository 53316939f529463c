/* host.h: what a process knows of the simulated host that it runs on. The hosts are in src/sim.
 *
 * A *life* is one run of one host's program, as a number. Zero is outside every host, as every
 * process is in a run with no seed. A process has its parent's life, and keeps it in its extras.
 * Names of processes and tables belong to a life, so a restarted host starts with none.
 * Design: docs/design/simulation.md
 */
#ifndef RK_PROCESS_HOST_H
#define RK_PROCESS_HOST_H

#include "process/process.h"
#include "sched/seeded.h"

/* A life is its host's index, plus this for each earlier life. */
#define RK_MOST_HOSTS 4096U

/* `proc` is the caller, is locked, or is known to exist in a seeded run. */
static inline uint32_t rk__life_of(rk_proc *proc) {
    const rk__extras *extras = rk__extras_if_any(proc);
    return extras ? extras->life : 0;
}

static inline bool rk__has_crashed(rk_proc *proc) {
    const rk__extras *extras = rk__extras_if_any(proc);
    return extras && extras->has_crashed;
}

static inline uint32_t rk__running_life(void) {
    rk__task *task = RK_UNLIKELY(rk__is_seeded) ? rk__running_task() : NULL;
    return task ? rk__life_of(rk__proc_of(task)) : 0;
}

/* Puts a process that has not been published in `life`. False if memory has run out. */
bool rk__join_life(rk_proc *proc, uint32_t life);

rk_term rk__key_in_life(uint32_t life, rk_term name, bool make);

/* The atom under which `name` is filed in `life`; RK_NONE if there is no room for another atom. */
static inline rk_term rk__key_of(uint32_t life, rk_term name) {
    return RK_LIKELY(life == 0) ? name : rk__key_in_life(life, name, true);
}

/* As rk__key_of, for looking up: RK_NONE if nothing was ever filed so. */
static inline rk_term rk__key_if_any(uint32_t life, rk_term name) {
    return life == 0 ? name : rk__key_in_life(life, name, false);
}

/* Records the name of a host, which is never freed; and forgets all hosts and escapes. */
void rk__name_host(uint32_t index, const char *name);
void rk__forget_hosts(void);

/* Any thread may call the rest. */

bool rk__has_hosts(void);

/* Null if the process is on no host, or has ended. */
const char *rk__host_name_of(rk_term pid);

/* Appends " on HOST" to a process's label, if it is on one. */
void rk__add_host_name(rk_term pid, char *label, size_t size);

/* Remarks in the journal that the last choice was about this process. */
void rk__remark_on(const char *prefix, rk_term pid);

/* Notes in the journal what kind of failure ends the run, for shrinking to keep to. */
void rk__journal_failure(rk_term reason);

/* What a seeded run can do that its seed does not cover. */
typedef enum {
    RK_ESCAPE_SOCKET,
    RK_ESCAPE_DESCRIPTOR,
    RK_ESCAPE_FILE,
    RK_ESCAPE_OS_SIGNAL,
    RK_ESCAPE_SUBPROCESS,
    RK_ESCAPE_THREAD,
    RK_ESCAPE_SHORTCUT
} rk__escape;

/* In a seeded run, warns of the first escape of each kind. */
void rk__note_escape(rk__escape escape);

/* Notes an escape if the caller is on one host and `receiver` on another. */
void rk__check_same_host(rk_term receiver);

#endif
