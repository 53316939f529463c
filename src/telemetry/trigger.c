/* trigger.c: an OS signal that asks for the flight recording.
 *
 * The handler only wakes the telemetry thread, so a program whose processes are all stuck can still
 * be asked. The atomics are sequentially consistent: a handler counts itself in and then reads
 * `wake_event`; disarming clears `wake_event` and then waits for the count, so none rings a closed
 * one.
 */
#include "telemetry/trigger.h"

#include "platform/os.h"
#include "platform/poll.h"

#include <errno.h>
#include <signal.h>

static struct {
    int signal;
    struct sigaction before;
    atomic_int wake_event, handlers;
    atomic_bool pulled;
} trigger;

static void on_signal(int signal) {
    (void)signal;
    int saved = errno;
    atomic_fetch_add(&trigger.handlers, 1);
    atomic_store(&trigger.pulled, true);
    rk__event_fd_set(atomic_load(&trigger.wake_event));
    atomic_fetch_sub(&trigger.handlers, 1);
    errno = saved;
}

bool rk__trigger_arm(int signal, int wake_event) {
    atomic_store(&trigger.pulled, false);
    atomic_store(&trigger.wake_event, wake_event);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK};
    trigger.signal = sigaction(signal, &action, &trigger.before) == 0 ? signal : 0;
    return trigger.signal != 0;
}

void rk__trigger_disarm(void) {
    if (!trigger.signal)
        return;
    (void)sigaction(trigger.signal, &trigger.before, NULL);
    trigger.signal = 0;
    atomic_store(&trigger.wake_event, -1);
    while (atomic_load(&trigger.handlers) > 0)
        rk__os_yield();
}

bool rk__trigger_take(void) {
    return atomic_exchange(&trigger.pulled, false);
}
