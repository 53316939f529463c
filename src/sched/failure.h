/* failure.h: how any floor ends the running process for a programming error or a spent limit. */
#ifndef RK_SCHED_FAILURE_H
#define RK_SCHED_FAILURE_H

#include "platform/compiler.h"

/* Ends the running process with `{Kind, Detail}`, and logs it. Kind is an atom such as badarg,
 * badmatch or system_limit; Detail is text that says what and where, cut at 500 bytes:
 *
 *     rk__fail("badarg", "rk_element: expected a tuple, got %s", text);
 *
 * Outside a process, it prints Kind and Detail, and aborts. Free what you hold first. */
RK_API RK_NORETURN RK_COLD RK_PRINTF(2, 3) void rk__fail(const char *kind, const char *format, ...);

/* Ends the running process with `{Kind, Value}`, and logs it with `where`. */
RK_NORETURN RK_COLD void rk__fail_with(const char *kind, rk_term value, const char *where);

/* Ends the running process with just Kind, which takes no memory, and logs it with the text.
 * A lack of memory always ends a process this way. */
RK_NORETURN RK_COLD RK_PRINTF(2, 3) void rk__fail_bare(const char *kind, const char *format, ...);

/* On a thread that runs no process: has failures call `handler`, which must not return, instead of
 * aborting. Null undoes it. */
void rk__catch_failures(void (*handler)(const char *kind, const char *text));

#endif
