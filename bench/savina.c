/* savina.c: four patterns of messages from the Savina suite of actor benchmarks. */
#include "bench.h"

/* The sum of `count` messages `{done, N}`. */
static long gather(rk_proc *self, long count) {
    long sum = 0, n;
    for (; count > 0; count--, sum += n)
        rk_assert_receive(self, RK_FOREVER, "{done, %}", &n);
    return sum;
}

/* chameneos */

static void mall(rk_proc *self, rk_term meetings) {
    for (long left = rk_int_value(meetings); left > 0; left--) {
        rk_term first;
        rk_assert_receive(self, RK_FOREVER, "{meet, %, _}", &first);
        rk_send(self, first, rk_receive(self, RK_FOREVER));
    }
    for (rk_term late; rk_expect(self, RK_FOREVER, "{meet, %, _}", &late);)
        rk_send(self, late, rk_make(self, "stop"));
}

static void creature(rk_proc *self, rk_term arg) {
    RK_UNPACK(self, arg, (rk_term, parent), (rk_term, place), (int, colour));
    rk_term other;
    int theirs;
    for (long count = 0;; count++) {
        rk_send(self, place, rk_make(self, "{meet, %, %}", rk_self(self), colour));
        rk_term answer = rk_receive(self, RK_FOREVER);
        if (rk_match(self, answer, "{meet, %, %}", &other, &theirs)) {
            colour = (6 - colour - theirs) % 3;
            rk_send(self, other, rk_make(self, "{change, %}", colour));
        } else if (!rk_match(self, answer, "{change, %}", &colour)) {
            rk_send(self, parent, rk_make(self, "{done, %}", count));
            return;
        }
    }
}

void chameneos(rk_proc *self, long meetings) {
    const int creatures = 100;
    int64_t start = rk_now();
    rk_term place = rk_spawn(self, mall, rk_int(self, meetings));
    for (int i = 1; i <= creatures; i++)
        rk_spawn(self, creature, rk_make(self, "{%, %, %}", rk_self(self), place, i % 3));
    long sum = gather(self, creatures);
    report(ns_each(start, meetings), "ns/meeting", sum, 2 * meetings);
}

/* big */

enum {
    TALKERS = 120
};

/* Answers pings until a pong comes, and returns its number; or zero if the wait is cancelled. */
static long answer_pings(rk_proc *self, long own) {
    rk_term message, from;
    long number = 0;
    while (rk_match(self, message = rk_receive(self, RK_FOREVER), "{ping, %}", &from))
        rk_send(self, from, rk_make(self, "{pong, %}", own));
    return rk_match(self, message, "{pong, %}", &number) ? number : 0;
}

static void talker(rk_proc *self, rk_term arg) {
    rk_term parent, everyone;
    long own, rounds, sum = 0;
    rk_assert_match(self, arg, "{%, %, %}", &parent, &own, &rounds);
    rk_assert_receive(self, RK_FOREVER, "{everyone, %}", &everyone);
    for (long x = own; rounds > 0; rounds--) {
        x = draw(x);
        rk_send(self, rk_element(everyone, (size_t)x % TALKERS),
                rk_make(self, "{ping, %}", rk_self(self)));
        sum += answer_pings(self, own);
    }
    rk_send(self, parent, rk_make(self, "{done, %}", sum));
    answer_pings(self, own);
}

void big(rk_proc *self, long rounds) {
    rk_term talkers[TALKERS];
    for (int i = 0; i < TALKERS; i++)
        talkers[i] =
            rk_spawn(self, talker, rk_make(self, "{%, %, %}", rk_self(self), i + 1, rounds));
    rk_term everyone = rk_make(self, "{everyone, %}", rk_tuple(self, TALKERS, talkers));
    int64_t start = rk_now();
    for (int i = 0; i < TALKERS; i++)
        rk_send(self, talkers[i], everyone);
    long sum = gather(self, TALKERS);
    report(ns_each(start, TALKERS * rounds), "ns/roundtrip", sum, 72600314);
}

/* bndbuffer */

static void buffer(rk_proc *self, rk_term arg) {
    enum {
        CAPACITY = 50,
        PUT = 1,
        GET
    };
    (void)arg;
    long items[CAPACITY], oldest = 0, count = 0;
    for (;;) {
        rk_term from;
        long *next = &items[(oldest + count) % CAPACITY];
        switch (rk_select(self, RK_FOREVER,
                          RK_CASE_AS(PUT, RK_CASE_IF(count < CAPACITY, "{put, %, %}", &from, next)),
                          RK_CASE_AS(GET, RK_CASE_IF(count > 0, "{get, %}", &from)))) {
        case PUT:
            count++;
            rk_send(self, from, rk_make(self, "ok"));
            break;
        case GET:
            count--;
            rk_send(self, from, rk_make(self, "{item, %}", items[oldest++ % CAPACITY]));
            break;
        default:
            return;
        }
    }
}

static void producer(rk_proc *self, rk_term arg) {
    rk_term store;
    long n;
    for (rk_assert_match(self, arg, "{_, %, %}", &store, &n); n > 0; n--) {
        rk_send(self, store, rk_make(self, "{put, %, %}", rk_self(self), n));
        rk_assert_receive(self, RK_FOREVER, "ok");
    }
}

static void consumer(rk_proc *self, rk_term arg) {
    rk_term parent, store;
    long n, item, sum = 0;
    for (rk_assert_match(self, arg, "{%, %, %}", &parent, &store, &n); n > 0; n--) {
        rk_send(self, store, rk_make(self, "{get, %}", rk_self(self)));
        rk_assert_receive(self, RK_FOREVER, "{item, %}", &item);
        sum += item;
    }
    rk_send(self, parent, rk_make(self, "{done, %}", sum));
}

void bounded_buffer(rk_proc *self, long each) {
    const long pairs = 40;
    int64_t start = rk_now();
    rk_term arg = rk_make(self, "{%, %, %}", rk_self(self), rk_spawn(self, buffer, RK_NIL), each);
    for (long i = 0; i < pairs; i++) {
        rk_spawn(self, producer, arg);
        rk_spawn(self, consumer, arg);
    }
    long sum = gather(self, pairs);
    report(ns_each(start, pairs * each), "ns/item", sum, pairs * triangle(each));
}

/* banking */

static void account(rk_proc *self, rk_term teller) {
    long balance = 1000000, amount;
    for (rk_term message, other, ref; !rk_is_none(message = rk_receive(self, RK_FOREVER));) {
        if (rk_match(self, message, "{transfer, %, %}", &other, &amount)) {
            balance -= amount;
            ref = rk_make_ref(self);
            rk_send(self, other, rk_make(self, "{deposit, %, %, %}", rk_self(self), ref, amount));
            rk_assert_receive(self, RK_FOREVER, "{ok, %}", ref);
            rk_send(self, teller, rk_make(self, "{done, 1}"));
        } else if (rk_match(self, message, "{deposit, %, %, %}", &other, &ref, &amount)) {
            balance += amount;
            rk_send(self, other, rk_make(self, "{ok, %}", ref));
        } else {
            rk_send(self, teller, rk_make(self, "{done, %}", balance));
        }
    }
}

void banking(rk_proc *self, long transfers) {
    enum {
        ACCOUNTS = 1000,
        PAYERS = 800
    };
    rk_term accounts[ACCOUNTS];
    for (int i = 0; i < ACCOUNTS; i++)
        accounts[i] = rk_spawn(self, account, rk_self(self));
    int64_t start = rk_now();
    for (long n = transfers, y = 1; n > 0; n--) {
        long x = draw(y), from = x % PAYERS;
        y = draw(x);
        rk_term to = accounts[from + 1 + y % (ACCOUNTS - 1 - from)];
        rk_send(self, accounts[from], rk_make(self, "{transfer, %, %}", to, n % 1000));
    }
    gather(self, transfers);
    double ns = ns_each(start, transfers);
    long sum = 0;
    for (long i = 0; i < ACCOUNTS; i++) {
        rk_send(self, accounts[i], rk_make(self, "balance"));
        sum = add_weighted(sum, i + 1, gather(self, 1));
    }
    report(ns, "ns/transfer", sum, 525814058);
}
