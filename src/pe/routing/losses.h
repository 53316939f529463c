/* losses.h: which PEs are gone, and why. Any thread may call.
 *
 * The memory that this takes follows the workers that are alive, and not all that there ever were.
 */
#ifndef RK_PE_ROUTING_LOSSES_H
#define RK_PE_ROUTING_LOSSES_H

#include "heap/word.h"
#include "rookery/pe.h"

/* Records a loss, and waits for memory if it must. `cause` is as rk_pe_exit_reason gives it.
 * Returns false, having done nothing, if this loss is recorded already. */
bool rk__losses_add(rk_pe pe, rk_term cause);

/* True also of every worker of a PE that is lost. */
bool rk__pe_is_lost(rk_pe pe);

/* `{pe_down, Pe, Cause}`, built in `room`. */
#define RK_PE_DOWN_WORDS 7
rk_term rk__pe_down(rk_pe pe, rk__word room[static RK_PE_DOWN_WORDS]);

void rk__losses_clear(void);

#endif
