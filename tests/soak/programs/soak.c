/* soak SECONDS: everything at once, on more threads than cores. Each activity repeats a round that
 * checks its own signals; `app` checks that none of them hangs and that memory stays flat. */
#include "support/harness.h"
#include "support/probes.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define require(self, condition)                                                                   \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : rk_exit(self, rk_make(self, "{failed, %, %}", __LINE__, RK_AS_TEXT(#condition))))

enum {
    COPIES = 3,
    HANG_SECONDS = 60
};

static uint64_t below(uint64_t *dice, uint64_t bound) {
    return random_next(dice) % bound;
}

static void count_up(rk_proc *self, rk_term to) {
    for (long n = 1;; n++)
        rk_send(self, to, rk_make(self, "{%, %, [some, {more}]}", rk_self(self), n));
}

/* Takes what `sender` sent, which must have no gap, up to its 'DOWN', after which nothing comes. */
static void drain(rk_proc *self, rk_term sender, long seen) {
    for (long n; rk_select(self, RK_FOREVER, RK_CASE("{%, %, _}", sender, &n),
                           RK_CASE("{'DOWN', _, process, %, _}", sender)) == 1;)
        require(self, n == ++seen);
}

static void streams(rk_proc *self, uint64_t *dice) {
    rk_term senders[4], ref;
    long seen[4] = {0}, n;
    for (int i = 0; i < 4; i++)
        senders[i] = rk_spawn_monitor(self, count_up, rk_self(self), &ref);
    for (uint64_t left = below(dice, 2000); left > 0; left--) {
        rk_term from;
        require(self, rk_expect(self, RK_FOREVER, "{%, %, _}", &from, &n));
        for (int i = 0; i < 4; i++)
            require(self, !rk_equal(from, senders[i]) || n == ++seen[i]);
    }
    for (int i = 0; i < 4; i++)
        rk_kill(self, senders[i]);
    for (int i = 0; i < 4; i++)
        drain(self, senders[i], seen[i]);
}

static void chain(rk_proc *self, rk_term arg) {
    rk_term owner;
    long left;
    rk_assert_match(self, arg, "{%, %}", &owner, &left);
    if (left > 0)
        rk_spawn_link(self, chain, rk_make(self, "{%, %}", owner, left - 1));
    rk_send(self, owner, rk_make(self, "{link, %}", rk_self(self)));
    rk_sleep(self, RK_FOREVER);
}

static void links(rk_proc *self, uint64_t *dice) {
    rk_term pids[50];
    long length = 1 + (long)below(dice, 50);
    rk_spawn(self, chain, rk_make(self, "{%, %}", rk_self(self), length - 1));
    for (long i = 0; i < length; i++) {
        require(self, rk_expect(self, RK_FOREVER, "{link, %}", &pids[i]));
        rk_monitor(self, pids[i]);
    }
    rk_send_exit(self, pids[below(dice, (uint64_t)length)], rk_make(self, "{cut, [here]}"));
    for (long i = 0; i < length; i++)
        require(self,
                rk_expect(self, RK_FOREVER, "{'DOWN', _, process, %, {cut, [here]}}", pids[i]));
}

static void timers(rk_proc *self, uint64_t *dice) {
    rk_term refs[32];
    for (int i = 0; i < 32; i++)
        refs[i] = rk_send_after(self, RK_MICROS(below(dice, 1000)), rk_self(self),
                                rk_make(self, "{fired, %}", i));
    rk_sleep(self, RK_MICROS(below(dice, 1000)));
    for (int i = 0; i < 32; i++) {
        bool cancelled = rk_cancel_timer(self, refs[i]);
        require(self, cancelled != rk_expect(self, RK_NO_WAIT, "{fired, %}", i));
    }
}

static rk_term random_bytes(rk_proc *self, uint64_t *dice, size_t most) {
    rk_builder builder = {0};
    size_t size = 1 + below(dice, most);
    memset(rk_builder_extend(self, &builder, size), (int)below(dice, 256), size);
    return rk_builder_finish(self, &builder);
}

static void echo_socket(rk_proc *self, rk_term listener) {
    rk_term socket, data;
    if (rk_socket_accept(self, listener, RK_FOREVER, &socket) == RK_OK)
        while (rk_socket_read(self, socket, RK_FOREVER, &data) == RK_OK &&
               rk_socket_write(self, socket, data, RK_FOREVER) == RK_OK) {
        }
}

static void sockets(rk_proc *self, uint64_t *dice) {
    rk_term listener, socket, back;
    require(self, rk_tcp_listen(self, "127.0.0.1", 0, NULL, &listener) == RK_OK);
    rk_term server = rk_spawn(self, echo_socket, listener);
    require(self, rk_tcp_connect(self, "127.0.0.1", rk_socket_port(listener), NULL, RK_FOREVER,
                                 &socket) == RK_OK);
    for (int i = 0; i < 20; i++) {
        rk_term data = random_bytes(self, dice, 20000);
        require(self, rk_socket_write(self, socket, data, RK_FOREVER) == RK_OK);
        require(self, rk_socket_read_exactly(self, socket, rk_binary_size(data), RK_FOREVER,
                                             &back) == RK_OK);
        require(self, rk_equal(data, back));
    }
    rk_kill(self, server);
    require(self, rk_socket_read(self, socket, RK_FOREVER, &back) != RK_OK);
    rk_socket_close(self, socket);
    rk_socket_close(self, listener);
    rk_sleep(self, RK_MILLIS(10)); /* closed connections hold their ports for a minute */
}

static void binaries(rk_proc *self, uint64_t *dice) {
    rk_term peer = rk_spawn_with(
        self, echo_server, RK_NONE,
        &(rk_spawn_options){.mailbox.max_count = 1, .own_thread = below(dice, 8) == 0});
    rk_term whole = random_bytes(self, dice, 3 << 20);
    rk_term part = rk_binary_slice(self, whole, 0, rk_binary_size(whole) / 16);
    for (int i = 0; i < 4; i++)
        rk_send(self, peer, rk_make(self, "{%, {%, %}}", rk_self(self), i, i % 2 ? whole : part));
    for (int i = 0; i < 4; i++)
        require(self,
                rk_match(self, rk_receive(self, RK_FOREVER), "{%, %}", i, i % 2 ? whole : part));
    rk_kill(self, peer);
}

static void count_slowly(rk_proc *self, rk_term to) {
    for (long n = 1;; n++) {
        rk_send(self, to, rk_make(self, "{%, %, []}", rk_self(self), n));
        if (n % 100 == 0)
            rk_sleep(self, RK_MILLIS(1));
    }
}
RK_REGISTER(count_slowly);

static void workers(rk_proc *self, uint64_t *dice) {
    rk_pe worker;
    rk_term ref, sender;
    require(self, rk_worker_start(self, NULL, &worker) == RK_OK);
    require(self, rk_try_spawn_on(self, worker, count_slowly, rk_self(self),
                                  &(rk_spawn_options){.monitor = &ref}, &sender) == RK_OK);
    rk_sleep(self, RK_MILLIS(below(dice, 100)));
    require(self, rk_worker_kill(self, worker));
    drain(self, sender, 0);
}

static struct {
    const char *name;
    void (*round)(rk_proc *self, uint64_t *dice);
    atomic_long rounds[COPIES];
} activities[] = {{"streams", streams}, {"links", links},       {"timers", timers},
                  {"sockets", sockets}, {"binaries", binaries}, {"workers", workers}};

#define ACTIVITIES (sizeof activities / sizeof *activities)

static atomic_bool stopping;

static void repeat(rk_proc *self, rk_term arg) {
    size_t which = rk_uint_value(arg) / COPIES, copy = rk_uint_value(arg) % COPIES;
    uint64_t dice = (uint64_t)rk_now();
    rk_set_label(self, activities[which].name);
    do {
        activities[which].round(self, &dice);
        require(self, rk_is_none(rk_receive(self, RK_NO_WAIT)));
        activities[which].rounds[copy]++;
    } while (!stopping);
}

static void watch(rk_proc *self, long seconds) {
    long seen[ACTIVITIES][COPIES] = {0}, changed[ACTIVITIES][COPIES] = {0};
    long early = 0, late = 0; /* the sums of resident memory over the second and the last quarter */
    for (long now = 0; now < seconds; now++) {
        rk_sleep(self, RK_SECONDS(1));
        early += now * 4 / seconds == 1 ? status_figure("VmRSS") : 0;
        late += now * 4 / seconds == 3 ? status_figure("VmRSS") : 0;
        for (size_t i = 0; i < ACTIVITIES * COPIES; i++) {
            long rounds = activities[i / COPIES].rounds[i % COPIES];
            if (rounds != seen[i / COPIES][i % COPIES])
                changed[i / COPIES][i % COPIES] = now;
            seen[i / COPIES][i % COPIES] = rounds;
            require(self, now - changed[i / COPIES][i % COPIES] < HANG_SECONDS);
        }
    }
    if (seconds < HANG_SECONDS)
        return;
    printf("resident memory: %ld KiB early, %ld KiB late\n", early * 4 / seconds,
           late * 4 / seconds);
    require(self, late < early + early / 4);
}

static void app(rk_proc *self, rk_term argv) {
    long seconds = rk_is_cons(argv) ? strtol(rk_c_string(self, rk_head(argv)), NULL, 10) : 0;
    require(self, seconds > 0);
    rk_term ref;
    for (size_t i = 0; i < ACTIVITIES * COPIES; i++)
        rk_spawn_with(self, repeat, rk_uint(self, i),
                      &(rk_spawn_options){.link = true, .monitor = &ref});
    watch(self, seconds);
    stopping = true;
    for (size_t i = 0; i < ACTIVITIES * COPIES; i++)
        require(self, rk_expect(self, RK_SECONDS(HANG_SECONDS), "{'DOWN', _, _, _, normal}"));
    for (size_t i = 0; i < ACTIVITIES; i++)
        printf("%s: %ld rounds\n", activities[i].name, (long)activities[i].rounds[0]);
}

int main(int argc, char **argv) {
    return rk_main_with(argc, argv, app,
                        &(rk_options){.schedulers = 16, .stacks = 32, .log_level = RK_LOG_ERROR});
}
