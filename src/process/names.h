/* names.h: registered names. Any thread may call. */
#ifndef RK_PROCESS_NAMES_H
#define RK_PROCESS_NAMES_H

#include "process/process.h"

/* `atoms` is the most that there can be. False if memory has run out. */
bool rk__names_start(size_t atoms);
void rk__names_stop(void);

/* The pid that has the atom `name`, or RK_NONE. It takes no lock. */
rk_term rk__whereis(rk_term name);

/* Names a locked process. Fails with RK_EXISTS or RK_NO_MEMORY. */
rk_status rk__name_locked(rk_proc *proc, rk_term name);

/* Takes away the name of a locked process, if it has one. */
void rk__unname_locked(rk_proc *proc);

#endif
