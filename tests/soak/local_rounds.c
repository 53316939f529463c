/* local_rounds.c: the activities within one PE. */
#include "soak/rounds.h"
#include "support/probes.h"

#include "heap/heap.h"

#include <string.h>
#include <unistd.h>

static void count_up(rk_proc *self, rk_term to) {
    for (long n = 1;; n++)
        rk_send(self, to, rk_make(self, "{%, %, [some, {more}]}", rk_self(self), n));
}

rk_term drain(rk_proc *self, rk_term sender, long seen) {
    rk_term reason;
    for (long n; rk_select(self, RK_FOREVER, RK_CASE("{%, %, _}", sender, &n),
                           RK_CASE("{'DOWN', _, process, %, %}", sender, &reason)) == 1;)
        require(self, n == ++seen);
    return reason;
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

rk_term random_bytes(rk_proc *self, player *me, size_t most) {
    rk_builder builder = {0};
    size_t size = 1 + below(me, most);
    memset(rk_builder_extend(self, &builder, size), (int)below(me, 256), size);
    return rk_builder_finish(self, &builder);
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

/* Keeps a heap that is collected in slices, and replaces all of it several times. If `fatal` of its
 * yields fall between two slices, it asks to be killed there. */
static void churn_heap(rk_proc *self, rk_term arg) {
    enum {
        PASSES = 4
    };
    rk_term owner, map = rk_map_new(self);
    long count, fatal, yields_in_cycles = 0;
    rk_assert_match(self, arg, "{%, %, %}", &owner, &count, &fatal);
    for (long n = 0; n < PASSES * count; n++) {
        rk_term key = rk_int(self, n % count);
        require(self, n < count || rk_match(self, rk_map_get(map, key), "{%, _}", n - count));
        map = rk_map_put(self, map, key, rk_make(self, "{%, %}", n, count_to(self, 30)));
        if (n % 100 != 0)
            continue;
        if (rk__heap_is_in_cycle(rk__heap_of(self)) && ++yields_in_cycles == fatal) {
            rk_send(self, owner, rk_atom("kill_me"));
            rk_sleep(self, RK_FOREVER);
        }
        rk_yield(self);
    }
    RK_FOR_EACH_PAIR(key, value, map)
        require(self, sum_of(rk_element(value, 1)) == 465);
    require(self, yields_in_cycles > 0 && stats_of(self, rk_self(self)).major_collections > 0);
}

/* One in four is to be killed in the middle of a cycle, unless it ends before it has had that many
 * slices. */
void collections(rk_proc *self, player *me) {
    uint64_t fatal = below(me, 4) == 0 ? 1 + below(me, 50) : 0;
    rk_term ref, arg = rk_make(self, "{%, %, %}", rk_self(self), 15000 + below(me, 5000), fatal);
    rk_term pid = rk_spawn_monitor(self, churn_heap, arg, &ref), reason;
    bool is_killed = rk_select(self, RK_FOREVER, RK_CASE("kill_me"),
                               RK_CASE("{'DOWN', %, _, _, %}", ref, &reason)) == 1;
    if (is_killed) {
        rk_kill(self, pid);
        rk_assert_receive(self, RK_FOREVER, "{'DOWN', %, _, _, %}", ref, &reason);
    }
    if (!rk_equal(reason, rk_atom(is_killed ? "killed" : "normal")))
        rk_exit(self, reason);
}

/* Calls its partner and answers it by turns, at a priority that changes with each turn. */
static void call_by_turns(rk_proc *self, rk_term dice) {
    enum {
        TURNS = 20
    };
    player me = {.dice = rk_uint_value(dice)};
    rk_term partner, from, reply;
    int first;
    require(self, rk_expect(self, RK_FOREVER, "{partner, %, %}", &partner, &first));
    for (int turn = 0; turn < TURNS; turn++) {
        rk_set_priority(self, (rk_priority)below(&me, 3));
        if (turn % 2 == first) {
            require(self, rk_call(self, partner, rk_int(self, turn), RK_FOREVER, &reply) == RK_OK);
            require(self, rk_match(self, reply, "%", -turn));
        } else {
            require(self, rk_match(self, rk_receive(self, RK_FOREVER), "{'$gen_call', %, %}", &from,
                                   turn));
            rk_reply(self, from, rk_int(self, -turn));
        }
    }
}

void priorities(rk_proc *self, player *me) {
    rk_term pair[2], ref;
    for (int i = 0; i < 2; i++)
        pair[i] = rk_spawn_with(self, call_by_turns, rk_uint(self, below(me, UINT32_MAX)),
                                &(rk_spawn_options){.link = true,
                                                    .monitor = &ref,
                                                    .priority = (rk_priority)below(me, 3)});
    rk_send(self, pair[1], rk_make(self, "{partner, %, 1}", pair[0]));
    rk_send(self, pair[0], rk_make(self, "{partner, %, 0}", pair[1]));
    for (int i = 0; i < 2; i++)
        require(self, rk_match(self, rk_receive(self, RK_FOREVER), "{'DOWN', _, _, _, normal}"));
}

/* Sleeps in the kernel between its messages, and says so to the runtime every other time. No
 * snapshot may interrupt the call. */
static void count_drowsily(rk_proc *self, rk_term to) {
    for (long n = 1;; n++) {
        if (n % 2)
            rk_blocking_begin(self);
        int result = usleep((useconds_t)(n % 5) * 1000);
        if (n % 2)
            rk_blocking_end(self);
        require(self, result == 0);
        rk_send(self, to, rk_make(self, "{%, %, []}", rk_self(self), n));
    }
}

void blocking_calls(rk_proc *self, player *me) {
    rk_term senders[8], ref;
    for (int i = 0; i < 8; i++)
        senders[i] = rk_spawn_with(self, count_drowsily, rk_self(self),
                                   &(rk_spawn_options){.monitor = &ref, .own_stack = true});
    for (int i = 0; i < 8; i++)
        for (long n = 1; n <= 2; n++) /* a call of each kind */
            require(self, rk_expect(self, RK_FOREVER, "{%, %, _}", senders[i], n));
    rk_sleep(self, RK_MILLIS(below(me, 50)));
    for (int i = 0; i < 8; i++) {
        rk_kill(self, senders[i]);
        require(self, rk_match(self, drain(self, senders[i], 2), "killed"));
    }
}
