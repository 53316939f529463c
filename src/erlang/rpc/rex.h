/* rex.h: the processes that answer as `rex`. The one that has the name serves this program. What a
 * connection brings for it goes to a rex of that connection's own, so that none waits for another.
 */
#ifndef RK_ERLANG_RPC_REX_H
#define RK_ERLANG_RPC_REX_H

#include "heap/word.h"

#include <stdatomic.h>

/* The body of the one that has the name. */
void rk__rex(rk_proc *self, rk_term unused);

/* Its pid. Relaxed: the pid is only compared. */
extern __attribute__((visibility("hidden"))) _Atomic uint64_t rk__registered_rex;

static inline void rk__rex_note_pid(rk_term pid) {
    atomic_store_explicit(&rk__registered_rex, pid.bits, memory_order_relaxed);
}

static inline rk_term rk__rex_pid(void) {
    return rk__term(atomic_load_explicit(&rk__registered_rex, memory_order_relaxed));
}

/* For a connection's reader: returns `*rex`, which is started if need be, and ends after `self`.
 * Yields. */
rk_term rk__rex_of_connection(rk_proc *self, rk_term *rex);

#endif
