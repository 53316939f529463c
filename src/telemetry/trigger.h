/* trigger.h: an OS signal that asks for the flight recording. The control lock is held for these.
 */
#ifndef RK_TELEMETRY_TRIGGER_H
#define RK_TELEMETRY_TRIGGER_H

#include <stdbool.h>

/* Handles `signal` by ringing the event descriptor `wake_event`. Returns false, with errno, if it
 * cannot. */
bool rk__trigger_arm(int signal, int wake_event);

/* Puts back the signal's earlier action. Does nothing if it is not armed. */
void rk__trigger_disarm(void);

/* Whether the signal has come since the last call. */
bool rk__trigger_take(void);

#endif
