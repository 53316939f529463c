/* scaling.c: the same job once for each scheduler, so that an ideal runtime gains with every core.
 *
 * The jobs have nothing in common, apart from the table. Whatever slows them is what the runtime or
 * the machine shares. Each workload runs for `size` milliseconds, after a warm-up.
 */
#include "bench.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    BURST = 200, /* processes or timers that a job has at once; more than a thread's caches hold */
    PARTNERS = 8,
    TABLE_KEYS = 100000
};

/* Does some operations, and returns how many. */
typedef long step_fn(rk_proc *self, rk_term state);

typedef struct {
    rk_term (*prepare)(rk_proc *self, rk_term shared);
    step_fn *step;
} job_kind;

typedef struct {
    _Alignas(128) atomic_long operations;
    long at_start; /* of the present phase */
} tally;

static const job_kind *kind;
static tally *tallies;
static atomic_bool is_over;

static void job(rk_proc *self, rk_term arg) {
    RK_UNPACK(self, arg, (rk_term, parent), (size_t, number), (rk_term, shared));
    rk_term state = kind->prepare ? kind->prepare(self, shared) : shared;
    for (long done = 0; !is_over; rk_yield(self)) {
        done += kind->step(self, state);
        atomic_store_explicit(&tallies[number].operations, done, memory_order_relaxed);
    }
    rk_send(self, parent, rk_make(self, "{done, %}", number + 1));
}

/* Waits for `milliseconds`, and until every job has done a few bursts, which can take longer with
 * more schedulers than cores. Returns the operations that were done meanwhile. */
static long run_phase(rk_proc *self, size_t jobs, long milliseconds) {
    for (size_t i = 0; i < jobs; i++)
        tallies[i].at_start = tallies[i].operations;
    rk_sleep(self, RK_MILLIS(milliseconds));
    for (size_t i = 0; i < jobs; i++)
        while (tallies[i].operations - tallies[i].at_start < 5L * BURST)
            rk_sleep(self, RK_MILLIS(10));
    long sum = 0;
    for (size_t i = 0; i < jobs; i++)
        sum += tallies[i].operations - tallies[i].at_start;
    return sum;
}

static void run_jobs(rk_proc *self, const job_kind *chosen, rk_term shared, long milliseconds) {
    rk_runtime_stats runtime;
    rk_runtime_info(self, &runtime);
    size_t jobs = runtime.schedulers;
    kind = chosen;
    require((tallies = aligned_alloc(sizeof *tallies, jobs * sizeof *tallies)), "out of memory");
    for (size_t i = 0; i < jobs; i++)
        atomic_init(&tallies[i].operations, 0);
    rk_set_priority(self, RK_PRIORITY_HIGH);
    for (size_t i = 0; i < jobs; i++)
        rk_spawn_link(self, job, rk_make(self, "{%, %, %}", rk_self(self), i, shared));
    run_phase(self, jobs, milliseconds / 2);

    if (scaling_window)
        scaling_window(true, 0);
    int64_t start = rk_now();
    long done = run_phase(self, jobs, milliseconds);
    double ns = ns_each(start, done);
    if (scaling_window)
        scaling_window(false, done);
    is_over = true;
    long sum = 0;
    for (long left = (long)jobs, number; left > 0; left--, sum += number)
        rk_assert_receive(self, RK_FOREVER, "{done, %}", &number);
    free(tallies);
    report(1e9 / ns, "ops/s", sum, triangle((long)jobs));
}

/* An operation is a process that starts, waits for a message, answers and ends. */

static void answer_once(rk_proc *self, rk_term parent) {
    rk_send(self, parent, rk_receive(self, RK_FOREVER));
}

static long spawn_burst(rk_proc *self, rk_term unused) {
    rk_term children[BURST];
    for (int i = 0; i < BURST; i++)
        children[i] = rk_spawn(self, answer_once, rk_self(self));
    rk_yield(self);
    for (int i = 0; i < BURST; i++)
        rk_send(self, children[i], unused);
    for (int i = 0; i < BURST; i++)
        rk_receive(self, RK_FOREVER);
    return BURST;
}

void scale_spawn(rk_proc *self, long milliseconds) {
    static const job_kind spawning = {NULL, spawn_burst};
    run_jobs(self, &spawning, RK_NIL, milliseconds);
}

/* An operation is a request and its reply, with many requests queued. */

static void answer_all(rk_proc *self, rk_term parent) {
    for (long n; rk_expect(self, RK_FOREVER, "{request, %}", &n);)
        rk_send(self, parent, rk_make(self, "{reply, %}", n));
}

static rk_term start_partners(rk_proc *self, rk_term unused) {
    (void)unused;
    rk_term partners[PARTNERS];
    for (int i = 0; i < PARTNERS; i++)
        partners[i] = rk_spawn(self, answer_all, rk_self(self));
    return rk_tuple(self, PARTNERS, partners);
}

static long message_burst(rk_proc *self, rk_term partners) {
    for (size_t i = 0; i < BURST; i++)
        rk_send(self, rk_element(partners, i % PARTNERS), rk_make(self, "{request, %}", i));
    for (int i = 0; i < BURST; i++)
        rk_assert_receive(self, RK_FOREVER, "{reply, _}");
    return BURST;
}

void scale_messages(rk_proc *self, long milliseconds) {
    static const job_kind messaging = {start_partners, message_burst};
    run_jobs(self, &messaging, RK_NIL, milliseconds);
}

/* An operation is a timer that is set and cancelled. */

static long timer_burst(rk_proc *self, rk_term message) {
    rk_term timers[BURST];
    for (int i = 0; i < BURST; i++)
        timers[i] = rk_send_after(self, RK_SECONDS(60 + i), rk_self(self), message);
    for (int i = 0; i < BURST; i++)
        require(rk_cancel_timer(self, timers[i]), "a timer fired");
    return BURST;
}

void scale_timers(rk_proc *self, long milliseconds) {
    static const job_kind timing = {NULL, timer_burst};
    run_jobs(self, &timing, RK_NIL, milliseconds);
}

/* An operation is a round trip on one of several pairs of Unix sockets. */

static rk_term adopt(rk_proc *self, int fd) {
    rk_term socket = RK_NONE;
    require(rk_socket_adopt(self, fd, NULL, &socket) == RK_OK, "cannot adopt a socket");
    return socket;
}

static void echo_all(rk_proc *self, rk_term fd) {
    rk_term socket = adopt(self, (int)rk_int_value(fd)), data;
    while (rk_socket_read(self, socket, RK_FOREVER, &data) == RK_OK &&
           rk_socket_write(self, socket, data, RK_FOREVER) == RK_OK) {
    }
}

static rk_term connect_partners(rk_proc *self, rk_term unused) {
    (void)unused;
    rk_term sockets[PARTNERS / 2];
    for (int i = 0, ends[2]; i < PARTNERS / 2; i++) {
        require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0, "no descriptors");
        rk_spawn(self, echo_all, rk_int(self, ends[0]));
        sockets[i] = adopt(self, ends[1]);
    }
    return rk_tuple(self, PARTNERS / 2, sockets);
}

static long round_trips(rk_proc *self, rk_term sockets) {
    rk_term data = rk_binary(self, "ping", 4);
    for (size_t i = 0; i < PARTNERS / 2; i++)
        require(rk_socket_write(self, rk_element(sockets, i), data, RK_FOREVER) == RK_OK,
                "a write failed");
    for (size_t i = 0; i < PARTNERS / 2; i++)
        require(rk_socket_read(self, rk_element(sockets, i), RK_FOREVER, &data) == RK_OK,
                "a read failed");
    return PARTNERS / 2;
}

void scale_sockets(rk_proc *self, long milliseconds) {
    static const job_kind echoing = {connect_partners, round_trips};
    run_jobs(self, &echoing, RK_NIL, milliseconds);
}

/* An operation is a read of one table, or one time in ten a write. */

static long table_burst(rk_proc *self, rk_term table) {
    long x = rk_now() % 1000000007 + 1;
    for (int i = 0; i < 10 * BURST; i++) {
        rk_term key = rk_int(self, (x = draw(x)) % TABLE_KEYS);
        if (i % 10 == 0)
            rk_table_put(self, table, key, key);
        else
            require(rk_equal(rk_table_get(self, table, key), key), "the table lost an entry");
    }
    return 10L * BURST;
}

void scale_table(rk_proc *self, long milliseconds) {
    static const job_kind looking_up = {NULL, table_burst};
    rk_term table = rk_table_new(self, NULL);
    for (long key = 0; key < TABLE_KEYS; key++)
        rk_table_put(self, table, rk_int(self, key), rk_int(self, key));
    run_jobs(self, &looking_up, table, milliseconds);
}
