/* outages.h: the faults that the seed brings at times of its own: crashes, pauses, skews and
 * partitions. Each carries its own end, so any can be left out of a plan. */
#ifndef RK_SIM_OUTAGES_H
#define RK_SIM_OUTAGES_H

#include "sim/host.h"

void rk__outages_start(void);
void rk__outages_stop(void);

/* Call this when the rates or the hosts have changed. */
void rk__outages_reschedule(void);

/* Ends those that are under way. */
void rk__outages_end(void);

/* `host` has just changed its disk, or has sent something while a change is not synced. A crash
 * does the most harm at such a moment, which a random time seldom hits; so one may come now. */
void rk__outages_tempt(rk__host *host);

#endif
