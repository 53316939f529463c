/* session.h: this PE's part in a run, from its launch to its exit, as rk_main drives it:
 *
 *     launch        before the runtime starts: finds or starts the other PEs
 *     open          in the first process, before the initialiser
 *     serve         after the initialiser; on PE 0 it waits for that of every other PE
 *     finish        as shutdown begins
 *     close         once every process has ended
 *     free          once the schedulers have stopped
 *
 * On a lone PE with no workers, none of them starts a thread or makes a system call.
 * Design: docs/design/transports.md
 */
#ifndef RK_PE_TRANSPORT_SESSION_H
#define RK_PE_TRANSPORT_SESSION_H

#include "platform/compiler.h"
#include "platform/os.h"
#include "rookery/pe.h"
#include "rookery/runtime.h"

#include <stdatomic.h>

/* The plain fields are set by the launch. The atomics are sequentially consistent. */
typedef struct {
    rk_pe self, count;
    bool is_program; /* rk_main runs it, so the executable can be started again as a PE */
    bool under_mpi;
    int64_t clock_offset; /* from this PE's monotonic clock to that of PE 0 */
    uint64_t program;     /* a random number that all its PEs share */
    void (*stop)(int status);
    _Atomic uint64_t identity; /* of the executable; zero until it is needed */
    _Atomic bool serving, finishing;
    _Atomic bool all_serve;   /* every launched PE has run its initialiser */
    _Atomic bool closed;      /* no process is left, so frames that arrive are dropped */
    _Atomic bool peer_failed; /* a launched PE ended badly during shutdown */
} rk__session_state;

extern __attribute__((visibility("hidden"))) rk__session_state rk__session;

/* Sets the options' `schedulers` to this PE's share of the cores, unless they are given. `stop`
 * begins shutdown, and is null for a host's runtime, which is always a lone PE. On failure `error`
 * holds one line, and rk__session_free is still due. */
rk_status rk__session_launch(rk_options *options, void (*stop)(int status), char *error,
                             size_t size);

/* rk__session_open and rk__session_serve log why they fail. */
bool rk__session_open(rk_proc *self);
bool rk__session_serve(rk_proc *self);

void rk__session_finish(int status);

/* Waits for the other PEs, which have `grace` as this one had. Returns the final status. */
int rk__session_close(int status, int64_t grace);

void rk__session_free(void);

/* For the rest of the transport. */

uint64_t rk__session_identity(void);

/* Whether `pe` runs this executable. Logs it if not. */
bool rk__session_accepts(rk_pe pe, uint64_t identity);

void rk__session_hear_finish(rk_pe from, int status);

/* Reports the end of a child that was not killed on purpose. */
void rk__session_note_end(rk_pe pe, int end);

/* Ends this worker by SIGKILL, once its telemetry log is closed. */
void rk__session_die(void);

/* Ends this OS process, because it cannot go on without `pe`. */
RK_NORETURN void rk__session_abandon(rk_pe pe);

/* A thread that receives frames. The thread may wake processes, but its existence does not keep a
 * deadlock from being reported. */
typedef struct {
    const char *name;
    void (*run)(void);
} rk__service;

bool rk__service_start(rk__os_thread *thread, const rk__service *service);

#endif
