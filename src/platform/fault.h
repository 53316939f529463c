/* fault.h: a last word before a hardware fault or an abort ends the OS process. */
#ifndef RK_PLATFORM_FAULT_H
#define RK_PLATFORM_FAULT_H

#include "platform/compiler.h"

/* Runs in a signal handler on the thread at fault. `address` is the one accessed, if any. */
typedef void rk__fault_reporter(const char *signal_name, const void *address);

/* Handles SIGSEGV, SIGBUS, SIGILL, SIGFPE and SIGABRT: calls `report`, then does what would have
 * been done without us, which is to call the host's handler or to die of the signal. */
void rk__faults_catch(rk__fault_reporter *report);

/* Whether any thread is in `report`, and so the state of malloc may be anything. */
bool rk__is_reporting_fault(void);

/* Puts the host's handlers back, unless it has since installed others. */
void rk__faults_release(void);

/* Gives the calling thread a stack for signal handlers, so that an overflow can be reported.
 * Returns null if it already has one or there is no memory; closing null does nothing. */
void *rk__fault_stack_open(void);
void rk__fault_stack_close(void *stack);

#define RK_FAULT_STACK ((size_t)128 << 10)

/* Has the calling thread handle faults on `stack`, until it takes that back. False, with nothing to
 * take back, if the thread already has a stack for signals. */
bool rk__fault_stack_lend(void *stack);
void rk__fault_stack_take_back(void);

#endif
