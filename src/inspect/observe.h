/* observe.h: one look at one process, under its lock. Any thread may call, with no lock held. */
#ifndef RK_INSPECT_OBSERVE_H
#define RK_INSPECT_OBSERVE_H

#include "inspect/snapshot.h"
#include "process/label.h"
#include "sched/glimpse.h"

/* Where a selective receive is written. `pattern` is empty for any other wait. */
typedef struct {
    char pattern[160], file[160];
    uint32_t line;
} rk__receive_site;

typedef struct {
    /* Without its group and its texts. The label is empty if the process has only its function to
     * be called by; see rk__observation_label. */
    rk__snapshot_row row;
    rk_proc_fn *origin;
    rk_term awaited, awaited_node; /* a pid; or a name, and its node; or RK_NONE */
    rk__receive_site site;
    rk__task_thread thread;
} rk__observation;

/* False if the process has ended. It allocates nothing. */
bool rk__observe_process(rk_term pid, rk__observation *seen);

/* The same, but also false if the process is locked: for a signal handler. */
bool rk__try_observe_process(rk_term pid, rk__observation *seen);

/* Fills in the row's label, if that is empty, and returns it. */
const char *rk__observation_label(rk__observation *seen);

/* Writes the name of the process's function, or of its kind of server. */
void rk__observation_function(const rk__observation *seen, char text[static RK_LABEL_SIZE]);

/* Writes what the process awaits, if that is no pid of a PE, and returns `text`. */
const char *rk__observation_awaited_name(const rk__observation *seen, char *text, size_t size);

/* As rk__observe_process, with the backtrace. That is empty if the process is on a thread. */
bool rk__observe_with_trace(rk_term pid, rk__unwind_cache *cache, rk__observation *seen,
                            rk__trace *trace);

/* Takes the backtraces of up to RK_MOST_CAPTURES processes that were seen on threads, and sets
 * RK_ROW_ASLEEP. A trace is empty if its process has moved on, or its thread is out of reach. It
 * blocks until `deadline` at most. */
void rk__observe_threads(rk__observation *seen, rk__trace *traces, size_t count,
                         rk__unwind_cache *cache, int64_t deadline);

/* The local process that `bits` from outside stand for; or, if they are zero, the one that has the
 * name in a field of `size` bytes. It may have ended, and is RK_NONE if it cannot exist. */
rk_term rk__process_asked_for(uint64_t bits, const char *name, size_t size);

rk__global_pid rk__global_pid_of(rk_term pid);

#endif
