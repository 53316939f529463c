/* lifecycle.h: the start and the end of all that a PE keeps about ports and other PEs. */
#ifndef RK_PE_LIFECYCLE_H
#define RK_PE_LIFECYCLE_H

void rk__pe_start(void);

/* No process is left, no frame is being received, and the constants have been freed. */
void rk__pe_stop(void);

#endif
