/* Threads make random calls on a few keys, among others that make the index grow and shrink. The
 * history of each key must be linearisable: a search, after Wing and Gong (1993), must find an
 * order that agrees with the calls' times and results. */
#include "table/kinds.h"

#include "util/hash.h"
#include "util/table.h"

#include <sched.h>
#include <stdatomic.h>

enum {
    THREADS = 4,
    KEYS = 2,
    CALLS = 1500, /* of each thread, in one round */
    ABSENT = 0,   /* a value is this, an integer N above zero, or -N for the tuple {N} */
    REFUSED = INT32_MAX
};

typedef enum {
    GET,
    PUT,
    PUT_IF_ABSENT,
    SWAP,
    ADD,
    DELETE,
    TAKE,
    RENEW,
    EXPIRE,
    CLEAR
} verb;

typedef struct {
    verb verb;
    long key, value, expected, result;
    uint64_t began, ended;
} call;

static call history[THREADS][CALLS];
static _Atomic uint64_t ticks;
static _Atomic long arrived;

/* Whether `c` could give its result when its key has `*value`, which it then updates. */
static bool replay(const call *c, long *value) {
    long old = *value, result = old != ABSENT;
    if (c->verb == GET || c->verb == TAKE)
        result = old;
    else if (c->verb == SWAP)
        result = old == c->expected;
    else if (c->verb == ADD)
        result = old < 0 ? REFUSED : ++*value;
    else if (c->verb == PUT || c->verb == CLEAR)
        result = 0;

    if (c->verb == PUT || (c->verb == PUT_IF_ABSENT && !result) || (c->verb == SWAP && result))
        *value = c->value;
    else if (c->verb == DELETE || c->verb == TAKE || c->verb == EXPIRE || c->verb == CLEAR)
        *value = ABSENT;
    return result == c->result;
}

typedef struct {
    long key;
    size_t length, next[THREADS];
    rk__table tried;
} search;

static size_t next_on_key(const search *s, int thread, size_t from) {
    while (from < s->length && history[thread][from].key != s->key &&
           history[thread][from].verb != CLEAR)
        from++;
    return from;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as one round is long */
static bool can_finish(search *s, long value) {
    uint64_t first_end = UINT64_MAX, state = rk__hash_word(0, (uint64_t)value);
    for (int t = 0; t < THREADS; t++) {
        state = rk__hash_word(state, s->next[t]);
        if (s->next[t] < s->length && history[t][s->next[t]].ended < first_end)
            first_end = history[t][s->next[t]].ended;
    }
    if (first_end == UINT64_MAX)
        return true;
    if (rk__table_insert(&s->tried, state | 1)->value++ > 0)
        return false;
    for (int t = 0; t < THREADS; t++) {
        size_t at = s->next[t];
        long after = value;
        if (at == s->length || history[t][at].began > first_end || !replay(&history[t][at], &after))
            continue;
        s->next[t] = next_on_key(s, t, at + 1);
        if (can_finish(s, after))
            return true;
        s->next[t] = at;
    }
    return false;
}

static bool is_linearisable(long key, size_t length) {
    search s = {.key = key, .length = length};
    for (int t = 0; t < THREADS; t++)
        s.next[t] = next_on_key(&s, t, 0);
    bool found = can_finish(&s, ABSENT);
    rk__table_clear(&s.tried);
    return found;
}

TEST(the_search_refuses_a_stale_read) {
    for (int t = 0; t < THREADS; t++)
        history[t][0] = (call){GET, .began = 1, .ended = 9};
    history[0][0] = (call){PUT, .value = 5, .began = 2, .ended = 8};
    history[1][0] = (call){GET, .result = 5, .began = 3, .ended = 5};
    history[2][0] = (call){GET, .result = ABSENT, .began = 4, .ended = 7};
    check(is_linearisable(0, 1));
    history[2][0].began = 6;
    check(!is_linearisable(0, 1));
}

static rk_term term_for(rk_proc *self, long value) {
    if (value == ABSENT)
        return RK_NONE;
    return value > 0 ? rk_int(self, value) : rk_make(self, "{%}", -value);
}

static long value_of(rk_term term) {
    if (rk_is_none(term))
        return ABSENT;
    return rk_is_tuple(term) ? -rk_int_value(rk_element(term, 0)) : rk_int_value(term);
}

static long perform(rk_proc *self, rk_term table, const call *c) {
    rk_term key = rk_int(self, c->key), value = term_for(self, c->value);
    int64_t sum;
    switch (c->verb) {
    case GET:
        return value_of(rk_table_get(self, table, key));
    case PUT:
        rk_table_put(self, table, key, value);
        return 0;
    case PUT_IF_ABSENT:
        return rk_table_try_put(self, table, key, value,
                                &(rk_table_put_options){.if_absent = true}) != RK_OK;
    case SWAP:
        return rk_table_compare_and_swap(self, table, key, term_for(self, c->expected), value) ==
               RK_OK;
    case ADD:
        return rk_table_add(self, table, key, 1, RK_FOREVER, &sum) == RK_OK ? sum : REFUSED;
    case DELETE:
        return rk_table_delete(self, table, key);
    case TAKE:
        return value_of(rk_table_take(self, table, key));
    case RENEW:
    case EXPIRE:
        return rk_table_set_expiry(self, table, key,
                                   c->verb == RENEW ? RK_SECONDS(5000) : RK_NO_WAIT) == RK_OK;
    default:
        rk_table_clear(self, table);
        return 0;
    }
}

static void make_calls(rk_proc *self, rk_term arg) {
    static const verb verbs[] = {GET, GET, GET, PUT,    PUT,  PUT_IF_ABSENT, SWAP,   SWAP,
                                 ADD, ADD, ADD, DELETE, TAKE, RENEW,         EXPIRE, GET};
    rk_term table;
    long thread, last[KEYS] = {0};
    uint64_t state;
    rk_assert_match(self, arg, "{%, %, %}", &table, &thread, &state);
    atomic_fetch_add(&arrived, 1);
    while (atomic_load(&arrived) < THREADS)
        sched_yield();
    for (long i = 0; i < CALLS; i++) {
        uint64_t bits = random_next(&state);
        long unique = (thread * CALLS + i + 1) * 10000;
        call *c = &history[thread][i];
        *c = (call){.verb = bits % 3001 == 0 ? CLEAR : verbs[bits >> 8 & 15],
                    .key = (long)(bits >> 16 & 0xFF) % KEYS,
                    .value = bits >> 24 & 3 ? unique : -unique};
        c->expected = last[c->key];
        c->began = atomic_fetch_add(&ticks, 1);
        c->result = perform(self, table, c);
        c->ended = atomic_fetch_add(&ticks, 1);
        if (c->verb == GET)
            last[c->key] = c->result;

        rk_term other = rk_int(self, KEYS + thread * CALLS + i % (CALLS / 6));
        if (i / (CALLS / 6) % 2 == 0)
            rk_table_put(self, table, other, other);
        else
            rk_table_delete(self, table, other);
    }
}

static void check_round(rk_proc *self, rk_term table) {
    for (long key = 0; key < KEYS; key++)
        check(is_linearisable(key, CALLS));
    size_t count = 0;
    RK_FOR_EACH_ENTRY(self, key, value, table)
    count++;
    wait_until(self, rk_table_size(self, table) == count);
}

KINDS_TEST(random_histories_are_linearisable) {
    for (long round = 0; round < 2 + scaled(30); round++) {
        atomic_store(&arrived, 0);
        rk_term ref;
        for (long thread = 0; thread < THREADS; thread++)
            rk_spawn_with(self, make_calls,
                          rk_make(self, "{%, %, %}", table, thread, random_bits()),
                          &(rk_spawn_options){.own_thread = true, .monitor = &ref});
        for (long thread = 0; thread < THREADS; thread++)
            check_term(self, rk_element(rk_receive(self, RK_FOREVER), 4), "normal");
        rk_spawn_with(self, check_round, table,
                      &(rk_spawn_options){.stack_size = 16 << 20, .monitor = &ref});
        check_term(self, rk_element(rk_receive(self, RK_FOREVER), 4), "normal");
        rk_table_clear(self, table);
    }
}
