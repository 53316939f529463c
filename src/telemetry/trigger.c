/* trigger.c: an OS signal that asks for the flight recording.
 *
 * The handler only wakes the telemetry thread, so a program whose processes are all stuck can still
 * be asked. The atomics are sequentially consistent: a handler counts itself in and then reads
 * `wake_fd`; disarming clears `wake_fd` and then waits for the count, so none writes to a closed
 * fd.
 */
#include "telemetry/trigger.h"

#include "telemetry/emit.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>

#if !RK_BARE

static struct {
    int signal;
    struct sigaction before;
    atomic_int wake_fd, handlers;
    atomic_bool pulled;
} trigger;

static void on_signal(int signal) {
    (void)signal;
    int saved = errno;
    atomic_fetch_add(&trigger.handlers, 1);
    atomic_store(&trigger.pulled, true);
    (void)eventfd_write(atomic_load(&trigger.wake_fd), 1);
    atomic_fetch_sub(&trigger.handlers, 1);
    errno = saved;
}

bool rk__trigger_arm(int signal, int wake_fd) {
    atomic_store(&trigger.pulled, false);
    atomic_store(&trigger.wake_fd, wake_fd);
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_ONSTACK};
    trigger.signal = sigaction(signal, &action, &trigger.before) == 0 ? signal : 0;
    return trigger.signal != 0;
}

void rk__trigger_disarm(void) {
    if (!trigger.signal)
        return;
    (void)sigaction(trigger.signal, &trigger.before, NULL);
    trigger.signal = 0;
    atomic_store(&trigger.wake_fd, -1);
    while (atomic_load(&trigger.handlers) > 0)
        sched_yield();
}

bool rk__trigger_take(void) {
    return atomic_exchange(&trigger.pulled, false);
}

#endif
