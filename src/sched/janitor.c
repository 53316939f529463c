/* janitor.c: a thread that gives unused memory back to the system, and touches new memory first.
 *
 * It makes rounds while the runtime is busy or has warm memory left, and then sleeps. Unmapping a
 * gigabyte takes tens of milliseconds, which is why neither a scheduler nor the watchdog does it.
 */
#include "memory/pages.h"
#include "memory/pool.h"
#include "memory/slots.h"
#include "sched/seeded.h"
#include "sched/worker.h"

#define JANITOR_STACK ((size_t)128 << 10)

enum {
    ROUND_NS = 250000000
};

static struct {
    _Atomic uint32_t wake_event;
    _Atomic uint32_t interrupt; /* ends the wait between rounds; sequentially consistent */
    _Atomic bool stop;
    _Atomic bool holds_stacks; /* sequentially consistent, for the watchdog's deadlock check */
    rk__os_thread thread;
} janitor;

void rk__janitor_wake(void) {
    /* Relaxed: at worst this leaves some memory until the janitor is next woken. */
    if (!atomic_load_explicit(&janitor.wake_event, memory_order_relaxed))
        rk__event_set(&janitor.wake_event);
}

bool rk__janitor_holds_stacks(void) {
    return atomic_load(&janitor.holds_stacks);
}

/* Returns whether there will be more to do. */
static bool give_memory_back(void) {
    rk__pool_drain();
    rk__slots_drain();
    rk__pages_age();
    while (!rk__stopping() && (rk__pages_trim() || rk__sched.options.hooks.trim())) {
    }
    atomic_store(&janitor.holds_stacks, true);
    bool stacks_warm = rk__stacks_trim();
    atomic_store(&janitor.holds_stacks, false);
    return stacks_warm || rk__pages_any_warm();
}

/* Rounds come by the real clock, so under a seed they leave memory alone. They would change which
 * pids come next, and which objects lie where a stale word points. */
static bool make_round(void) {
    bool more = !rk__is_seeded && give_memory_back();
    return rk__sched.options.hooks.patrol() || more;
}

static void interrupt_wait(void) {
    atomic_store(&janitor.interrupt, 1);
    rk__os_wake_one(&janitor.interrupt);
    rk__event_set(&janitor.wake_event);
}

static void stock_until(int64_t deadline) {
    do {
        atomic_store(&janitor.interrupt, 0);
        while (!rk__stopping() && !rk__is_seeded && rk__pages_stock()) {
        }
        if (atomic_load(&janitor.stop))
            return;
        rk__os_wait(&janitor.interrupt, 0, deadline);
    } while (rk__os_now() < deadline);
}

static void *janitor_main(void *unused) {
    rk__os_adopt_thread("rk-janitor");
    rk__become_service_thread("rk-janitor");
    for (bool more = false; !rk__stopping(); more = make_round()) {
        if (!more)
            rk__event_wait(&janitor.wake_event);
        stock_until(rk__os_now() + ROUND_NS);
    }
    return unused;
}

bool rk__janitor_start(void) {
    atomic_store(&janitor.stop, false);
    rk__pages_on_shortage(interrupt_wait);
    return rk__os_thread_start(&janitor.thread, JANITOR_STACK, janitor_main, NULL);
}

void rk__janitor_stop(void) {
    atomic_store(&janitor.stop, true);
    interrupt_wait();
    rk__os_thread_join(&janitor.thread);
}
