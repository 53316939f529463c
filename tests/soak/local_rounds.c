/* local_rounds.c: the activities within one PE. */
#include "soak/rounds.h"
#include "support/probes.h"

#include <string.h>
#include <unistd.h>

static void count_up(rk_proc *self, rk_term to) {
    for (long n = 1;; n++)
        rk_send(self, to, rk_make(self, "{%, %, [some, {more}]}", rk_self(self), n));
}

void drain(rk_proc *self, rk_term sender, long seen) {
    for (long n; rk_select(self, RK_FOREVER, RK_CASE("{%, %, _}", sender, &n),
                           RK_CASE("{'DOWN', _, process, %, _}", sender)) == 1;)
        require(self, n == ++seen);
}

void streams(rk_proc *self, player *me) {
    rk_term senders[4], ref;
    long seen[4] = {0}, n;
    for (int i = 0; i < 4; i++)
        senders[i] = rk_spawn_monitor(self, count_up, rk_self(self), &ref);
    for (uint64_t left = below(me, 2000); left > 0; left--) {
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

void links(rk_proc *self, player *me) {
    rk_term pids[50];
    long length = 1 + (long)below(me, 50);
    rk_spawn(self, chain, rk_make(self, "{%, %}", rk_self(self), length - 1));
    for (long i = 0; i < length; i++) {
        require(self, rk_expect(self, RK_FOREVER, "{link, %}", &pids[i]));
        rk_monitor(self, pids[i]);
    }
    rk_send_exit(self, pids[below(me, (uint64_t)length)], rk_make(self, "{cut, [here]}"));
    for (long i = 0; i < length; i++)
        require(self,
                rk_expect(self, RK_FOREVER, "{'DOWN', _, process, %, {cut, [here]}}", pids[i]));
}

void timers(rk_proc *self, player *me) {
    rk_term refs[32];
    for (int i = 0; i < 32; i++)
        refs[i] = rk_send_after(self, RK_MICROS(below(me, 1000)), rk_self(self),
                                rk_make(self, "{fired, %}", i));
    rk_sleep(self, RK_MICROS(below(me, 1000)));
    for (int i = 0; i < 32; i++) {
        bool cancelled = rk_cancel_timer(self, refs[i]);
        require(self, cancelled != rk_expect(self, RK_NO_WAIT, "{fired, %}", i));
    }
}

static rk_term random_bytes(rk_proc *self, player *me, size_t most) {
    rk_builder builder = {0};
    size_t size = 1 + below(me, most);
    memset(rk_builder_extend(self, &builder, size), (int)below(me, 256), size);
    return rk_builder_finish(self, &builder);
}

static void echo_socket(rk_proc *self, rk_term listener) {
    rk_term socket, data;
    if (rk_socket_accept(self, listener, RK_FOREVER, &socket) == RK_OK)
        while (rk_socket_read(self, socket, RK_FOREVER, &data) == RK_OK &&
               rk_socket_write(self, socket, data, RK_FOREVER) == RK_OK) {
        }
}

void sockets(rk_proc *self, player *me) {
    rk_term listener, socket, back;
    require(self, rk_tcp_listen(self, "127.0.0.1", 0, NULL, &listener) == RK_OK);
    rk_term server = rk_spawn(self, echo_socket, listener);
    require(self, rk_tcp_connect(self, "127.0.0.1", rk_socket_port(listener), NULL, RK_FOREVER,
                                 &socket) == RK_OK);
    for (int i = 0; i < 20; i++) {
        rk_term data = random_bytes(self, me, 20000);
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

void binaries(rk_proc *self, player *me) {
    rk_term peer =
        rk_spawn_with(self, echo_server, RK_NONE,
                      &(rk_spawn_options){.mailbox.max_count = 1, .own_thread = below(me, 8) == 0});
    rk_term whole = random_bytes(self, me, 3 << 20);
    rk_term part = rk_binary_slice(self, whole, 0, rk_binary_size(whole) / 16);
    for (int i = 0; i < 4; i++)
        rk_send(self, peer, rk_make(self, "{%, {%, %}}", rk_self(self), i, i % 2 ? whole : part));
    for (int i = 0; i < 4; i++)
        require(self,
                rk_match(self, rk_receive(self, RK_FOREVER), "{%, %}", i, i % 2 ? whole : part));
    rk_kill(self, peer);
}

enum {
    WRITERS = 3,
    KEYS = 300
};

/* Fills and empties its own keys, counts in one that all share, and reads another writer's. */
static void write_table(rk_proc *self, rk_term arg) {
    rk_term table = rk_element(arg, 0);
    int writer = (int)rk_int_value(rk_element(arg, 1));
    for (int i = 0, found; i < KEYS; i++) {
        rk_table_put(self, table, rk_make(self, "{%, %}", writer, i), rk_make(self, "[%, a]", i));
        require(self, rk_table_add(self, table, rk_atom("count"), 1, RK_FOREVER, NULL) == RK_OK);
        rk_term other =
            rk_table_get(self, table, rk_make(self, "{%, %}", (writer + 1) % WRITERS, i));
        require(self, rk_is_none(other) || (rk_match(self, other, "[%, a]", &found) && found == i));
    }
    for (int i = 0; i < KEYS; i++) {
        rk_term key = rk_make(self, "{%, %}", writer, i);
        require(self, i % 2 ? rk_table_delete(self, table, key)
                            : rk_table_set_expiry(self, table, key, RK_MILLIS(1)) == RK_OK);
    }
}

void tables(rk_proc *self, player *me) {
    rk_term table = rk_table_new(self, &(rk_table_options){.ordered = below(me, 2)}), ref;
    rk_table_put(self, table, rk_atom("count"), rk_int(self, 0));
    for (int i = 0; i < WRITERS; i++)
        rk_spawn_monitor(self, write_table, rk_make(self, "{%, %}", table, i), &ref);
    for (int i = 0; i < WRITERS; i++)
        require(self, rk_match(self, rk_receive(self, RK_FOREVER), "{'DOWN', _, _, _, normal}"));
    require(self,
            rk_int_value(rk_table_get(self, table, rk_atom("count"))) == (int64_t)WRITERS * KEYS);
    wait_until(self, rk_table_size(self, table) == 1);
    rk_table_drop(self, table);
}

/* Keeps a heap that is collected in slices, and replaces all of it several times. */
static void churn_heap(rk_proc *self, rk_term size) {
    enum {
        PASSES = 4
    };
    long count = (long)rk_int_value(size);
    rk_term map = rk_map_new(self);
    for (long n = 0; n < PASSES * count; n++) {
        rk_term key = rk_int(self, n % count);
        require(self, n < count || rk_match(self, rk_map_get(map, key), "{%, _}", n - count));
        map = rk_map_put(self, map, key, rk_make(self, "{%, %}", n, count_to(self, 30)));
        if (n % 100 == 0)
            rk_yield(self);
    }
    RK_FOR_EACH_PAIR(key, value, map)
        require(self, sum_of(rk_element(value, 1)) == 465);
    require(self, stats_of(self, rk_self(self)).major_collections > 0);
}

/* One in four is killed, perhaps in the middle of a cycle. */
void collections(rk_proc *self, player *me) {
    rk_term ref, reason;
    rk_term pid = rk_spawn_monitor(self, churn_heap, rk_uint(self, 15000 + below(me, 5000)), &ref);
    bool kills = below(me, 4) == 0;
    if (kills) {
        rk_sleep(self, RK_MILLIS(below(me, 200)));
        rk_kill(self, pid);
    }
    require(self, rk_expect(self, RK_FOREVER, "{'DOWN', %, _, _, %}", ref, &reason));
    require(self, rk_match(self, reason, "normal") || (kills && rk_match(self, reason, "killed")));
}

/* Sleeps in the kernel between its messages, and says so to the runtime every other time. */
static void count_drowsily(rk_proc *self, rk_term to) {
    for (long n = 1;; n++) {
        if (n % 2)
            rk_blocking_begin(self);
        usleep((useconds_t)(n % 5) * 1000);
        if (n % 2)
            rk_blocking_end(self);
        rk_send(self, to, rk_make(self, "{%, %, []}", rk_self(self), n));
    }
}

void blocking_calls(rk_proc *self, player *me) {
    rk_term senders[8], ref;
    for (int i = 0; i < 8; i++)
        senders[i] = rk_spawn_with(self, count_drowsily, rk_self(self),
                                   &(rk_spawn_options){.monitor = &ref, .own_stack = true});
    rk_sleep(self, RK_MILLIS(below(me, 50)));
    for (int i = 0; i < 8; i++) {
        rk_kill(self, senders[i]);
        drain(self, senders[i], 0);
    }
}
