/* tables.h: the start and the end of all that a PE keeps about ports and other PEs. */
#ifndef RK_PE_TABLES_H
#define RK_PE_TABLES_H

void rk__pe_tables_start(void);

/* No process is left, no frame is being received, and the constants have been freed. */
void rk__pe_tables_stop(void);

#endif
