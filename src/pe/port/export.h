/* export.h: placeholders that cross PEs. Any thread may call. */
#ifndef RK_PE_PORT_EXPORT_H
#define RK_PE_PORT_EXPORT_H

#include "pe/port/inport.h"

/* Holds `inport` on behalf of `peer`, and stores the id of that hold: zero if the inport has been
 * closed, and after a failure, which is RK_NO_MEMORY or RK_NOCONNECTION. */
rk_status rk__export(rk__peer *peer, rk__inport *inport, uint64_t *id);

/* Drops the hold `id` of `peer`, and returns whether there was one. */
bool rk__unexport(rk__peer *peer, uint64_t id);
void rk__unexport_all(rk__peer *peer);

size_t rk__export_count(void);

/* The inport, with one more holder, for a placeholder that has arrived under the export `hold`.
 * Null if memory has run out. */
rk__inport *rk__import(rk__port_name hold, rk__port_name origin, uint32_t window);

/* Takes an abandoned proxy out of its origin PE's table of imports. */
void rk__forget_import(rk__inport *proxy);

#endif
