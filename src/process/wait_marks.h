/* wait_marks.h: where to look for processes that wait for each other in a cycle.
 *
 * Some member of any cycle waits either for a reply with other mail in its mailbox, or for room in
 * a mailbox. Both are off the fast paths, so such a wait can afford to mark its part of the table
 * of processes. The janitor then looks only there, and a program with no such wait is not searched.
 * Design: docs/design/inspection.md
 */
#ifndef RK_PROCESS_WAIT_MARKS_H
#define RK_PROCESS_WAIT_MARKS_H

#include "process/process.h"

/* For a local process that is about to begin such a wait. Any thread may call. */
void rk__mark_wait(rk_term pid);

/* Calls `visit` for each process near a mark, and returns whether any marks are left. A mark lasts
 * for two calls, since its wait may not have begun by the first. Only the janitor calls this. */
bool rk__wait_marks_visit(void (*visit)(rk_term pid, void *context), void *context);

#endif
