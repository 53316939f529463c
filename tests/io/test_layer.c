/* A step of a handshake holds no lock, however long it takes. The layer is the test's own. */
#include "io/loopback.h"
#include "io/socket/layer.h"
#include "support/probes.h"

#include <semaphore.h>
#include <stdatomic.h>

static sem_t gate;
static atomic_int steps, frees;

static rk__outcome begin(rk__layer *layer, int fd, const uint8_t *early, size_t size) {
    return RK_DONE;
}

/* The first step lasts until the test ends it, and then wants more input. */
static rk__outcome step(rk__layer *layer) {
    if (++steps > 1)
        return RK_DONE;
    while (sem_wait(&gate) != 0) {
    }
    return RK_BLOCKED;
}

static rk__outcome finish(rk__layer *layer) {
    check(steps > 1);
    return RK_DONE;
}

static void count_free(rk__layer *layer) {
    frees++;
}

static void shakes_hands(rk_proc *self, rk_term socket) {
    static const rk__layer_type type = {begin, step, .finish = finish, .free = count_free};
    static rk__layer layer = {&type};
    rk_exit(self, rk_atom(rk_status_name(rk__layer_add(self, socket, &layer, RK_FOREVER))));
}

/* Returns a monitor of a process whose first step is under way, and has had an event for it. */
static rk_term interrupt_a_step(rk_proc *self, connection both) {
    rk_term ref;
    sem_init(&gate, 0, 0);
    rk_spawn_monitor(self, shakes_hands, both.near, &ref);
    wait_until(self, steps == 1);
    say(self, both.far, "hello");
    rk_sleep(self, MOMENT);
    return ref;
}

PROCESS_TEST_WITH(an_event_during_a_step_is_neither_held_up_nor_lost, .schedulers = 1) {
    rk_term ref = interrupt_a_step(self, connect_over_loopback(self, NULL));
    sem_post(&gate);
    check_term(self, await_end(self, ref), "ok");
}

PROCESS_TEST_WITH(a_socket_can_be_closed_during_a_step, .schedulers = 1) {
    connection both = connect_over_loopback(self, NULL);
    rk_term ref = interrupt_a_step(self, both);
    size_t descriptors = open_descriptors();
    rk_socket_close(self, both.near);
    check_int(frees, 0);
    check_int(open_descriptors(), descriptors);
    sem_post(&gate);
    check_term(self, await_end(self, ref), "closed");
    check_int(frees, 1);
    check_int(open_descriptors(), descriptors - 1);
}
