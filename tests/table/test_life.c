/* Names, owners, expiry and the freeing of memory; and the same under a seed, kills and want. */
#include "table/kinds.h"
#include "term/refusal.h"

#include "memory/pages.h"
#include "memory/pool.h"
#include "table/table.h"

#include <semaphore.h>

#define KEY rk_atom("key")
#define NAME rk_atom("things")

static rk_term owner_of(rk_proc *self, rk_term table) {
    rk_table_stats stats;
    check_ok(rk_table_info(self, table, &stats));
    return stats.owner;
}

static bool is_dropped(rk_proc *self, rk_term table) {
    return rk_table_info(self, table, &(rk_table_stats){0}) == RK_NOT_FOUND;
}

static void read_key(rk_proc *self, rk_term table) {
    rk_table_get(self, table, KEY);
}

STRESSED_TEST(a_name_stands_for_its_table_until_that_is_dropped) {
    const rk_table_options named = {.name = NAME};
    check(rk_is_none(rk_table_whereis(self, NAME)));
    check_ok(rk_register(self, NAME, rk_self(self)));
    rk_term table = rk_table_new(self, &named), second;
    check(rk_is_table(table) && !rk_is_table(NAME));
    check_equal(self, rk_table_whereis(self, NAME), table);
    check_status(rk_table_try_new(self, &named, &second), RK_EXISTS);
    rk_table_put(self, NAME, KEY, table);
    check_equal(self, rk_table_get(self, table, KEY), table);

    rk_table_drop(self, NAME);
    rk_table_drop(self, table);
    check(rk_is_none(rk_table_whereis(self, NAME)) && is_dropped(self, table));
    check_term_contains(self, exit_reason_of(self, read_key, table), "has not been dropped");
    check_ok(rk_table_try_new(self, &named, &second));
    check_int(rk_table_size(self, NAME), 0);
}

REFUSAL_TEST(name_in_use, exists, "things", rk_table_new(self, &(rk_table_options){.name = NAME}),
             rk_table_new(self, &(rk_table_options){.name = NAME}))
REFUSAL_TEST(bad_heir, badarg, "heir", rk_table_new(self, &(rk_table_options){.heir = RK_NIL}))

STRESSED_TEST(the_tables_can_be_listed) {
    check_term(self, rk_tables(self), "[]");
    rk_term a = rk_table_new(self, NULL), b = rk_table_new(self, NULL),
            c = rk_table_new(self, NULL);
    rk_table_drop(self, b);
    check_equal(self, rk_tables(self), rk_make(self, "[%, %]", a, c));
}

static void make_and_crash(rk_proc *self, rk_term heir) {
    rk_table_new(self, &(rk_table_options){.name = NAME, .heir = heir});
    rk_table_put(self, NAME, KEY, new_token(self, 0));
    rk_exit(self, rk_atom("crash"));
}

static void take_back(rk_proc *self, rk_term unused) {
    check_ok(rk_table_hand_over(self, NAME, rk_self(self)));
    check_equal(self, owner_of(self, NAME), rk_self(self));
}

static void do_nothing(rk_proc *self, rk_term unused) {}

STRESSED_TEST(a_table_ends_with_its_owner_unless_a_heir_lives) {
    rk_term ref, gone = rk_spawn_monitor(self, do_nothing, RK_NONE, &ref);
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, _, _, _}", ref));
    rk_term heirs[] = {RK_NONE, gone, rk_atom("nobody")};
    for (size_t i = 0; i < sizeof heirs / sizeof *heirs; i++) {
        check_term(self, exit_reason_of(self, make_and_crash, heirs[i]), "crash");
        check(is_dropped(self, NAME));
        wait_until(self, tokens_alive() == 0);
    }
    check_status(rk_table_hand_over(self, rk_table_new(self, NULL), gone), RK_NOPROC);
}

STRESSED_TEST(a_heir_keeps_a_table_across_restarts) {
    check_ok(rk_register(self, rk_atom("keeper"), rk_self(self)));
    rk_term first = rk_spawn(self, make_and_crash, rk_atom("keeper")), table;
    check(rk_expect(self, RK_FOREVER, "{inherited, %, %}", &table, first));
    for (int restart = 0; restart < 3; restart++) {
        check_equal(self, owner_of(self, table), rk_self(self));
        check(rk_table_has(self, NAME, KEY));
        rk_term next = rk_spawn_link(self, take_back, RK_NONE);
        check(rk_expect(self, RK_FOREVER, "{inherited, %, %}", table, next));
    }
}

/* Freeing */

static void put_token(rk_proc *self, rk_term table) {
    rk_table_put(self, table, KEY, rk_make(self, "[%]", new_token(self, 0)));
}

KINDS_TEST(what_an_entry_held_is_released_with_no_further_call) {
    run_apart(self, put_token, table);
    run_apart(self, put_token, table);
    wait_until(self, tokens_alive() == 1);
    rk_table_delete(self, table, KEY);
    wait_until(self, tokens_alive() == 0);
    run_apart(self, put_token, table);
    rk_table_clear(self, table);
    check_int(rk_table_size(self, table) + memory_of(self, table), 0);
    wait_until(self, tokens_alive() == 0);
    wait_until(self, runtime_stats(self).processes == 1);
}

static sem_t stuck, may_go_on;

static void get_stuck(void) {
    sem_post(&stuck);
    while (sem_wait(&may_go_on) != 0) {
    }
}

static void write_and_get_stuck(rk_proc *self, rk_term table) {
    rk_table_put(self, table, KEY, RK_NIL);
    rk_table_cursor cursor = rk_table_begin(self, table, NULL);
    check(rk_table_next(self, &cursor, NULL, NULL));
    get_stuck();
}

static void *attach_and_get_stuck(void *runtime) {
    rk_proc *self;
    check_ok(rk_attach(runtime, &self));
    write_and_get_stuck(self, NAME);
    rk_detach(self);
    return NULL;
}

/* A name is looked up inside a section. */
static void fail_in_a_read(rk_proc *self, rk_term unused) {
    rk_table_get(self, rk_atom("no_such_table"), KEY);
}

PROCESS_TEST(a_thread_that_is_stuck_or_idle_delays_no_freeing) {
    sem_init(&stuck, 0, 0);
    sem_init(&may_go_on, 0, 0);
    rk_term table = rk_table_new(self, &(rk_table_options){.name = NAME});
    run_apart(self, put_token, table);
    pthread_t thread;
    check_int(pthread_create(&thread, NULL, attach_and_get_stuck, rk_runtime_of(self)), 0);
    wait_until(self, sem_trywait(&stuck) == 0);
    run_apart(self, put_token, table);
    rk_spawn(self, write_and_get_stuck, table);
    wait_until(self, sem_trywait(&stuck) == 0);
    rk_term ref;
    rk_spawn_with(self, fail_in_a_read, RK_NONE,
                  &(rk_spawn_options){.own_thread = true, .monitor = &ref});
    check(rk_expect(self, RK_FOREVER, "{'DOWN', %, _, _, {badarg, _}}", ref));
    run_apart(self, put_token, table);
    rk_table_delete(self, table, KEY);
    wait_until(self, tokens_alive() == 0);
    sem_post(&may_go_on);
    sem_post(&may_go_on);
    pthread_join(thread, NULL);
}

PROCESS_TEST_WITH(writers_free_their_own_garbage, .schedulers = 1) {
    rk_term table = rk_table_new(self, NULL), value = count_to(self, 50);
    size_t before = runtime_stats(self).memory;
    rk_no_yield_begin(self); /* so that the reaper cannot help */
    for (long round = 0; round < scaled(400); round++) {
        for (long key = 0; key < 100; key++)
            rk_table_put(self, table, rk_int(self, key % 50), value);
        rk_table_clear(self, table);
    }
    check_range(runtime_stats(self).memory, 0, before + (4 << 20));
    rk_no_yield_end(self);
}

/* Expiry. A seed makes the clock virtual, so these rest on no timing. */

static void expire(rk_proc *self, bool ordered) {
    rk_term table = rk_table_new(self, &(rk_table_options){.ordered = ordered});
    rk_term one = rk_int(self, 1), kept = rk_atom("kept");
    rk_time expiry;
    check_status(rk_table_expiry(self, table, KEY, &expiry), RK_NOT_FOUND);
    check_status(rk_table_set_expiry(self, table, KEY, RK_SECONDS(1)), RK_NOT_FOUND);
    put_until(self, table, KEY, one, RK_SECONDS(10));
    check_ok(rk_table_add(self, table, KEY, 1, RK_FOREVER, NULL));
    check_ok(rk_table_compare_and_swap(self, table, KEY, rk_int(self, 2), rk_make(self, "{2}")));
    put_until(self, table, kept, one, RK_SECONDS(5));
    rk_table_put(self, table, kept, one);
    put_until(self, table, one, one, RK_SECONDS(5));
    check_ok(rk_table_set_expiry(self, table, one, RK_SECONDS(86400)));
    rk_sleep(self, RK_SECONDS(9));
    check_ok(rk_table_expiry(self, table, KEY, &expiry));
    check_range(rk_remaining(expiry), RK_MILLIS(990).ns, RK_SECONDS(1).ns);
    check_ok(rk_table_expiry(self, table, kept, &expiry));
    check_int(rk_remaining(expiry), INT64_MAX);
    check_int(rk_table_size(self, table), 3);

    rk_sleep(self, RK_SECONDS(2));
    check_int(rk_table_size(self, table), 2);
    for (long key = 100; key < 1100; key++)
        put_until(self, table, rk_make(self, "{%}", key), one, RK_SECONDS(key % 2 ? 1 : 3));
    rk_sleep(self, RK_SECONDS(2));
    check_int(rk_table_size(self, table), 502);
    rk_sleep(self, RK_SECONDS(86400));
    check_int(rk_table_size(self, table), 1);
    check_int(runtime_stats(self).processes, 1);

    rk_no_yield_begin(self); /* so that no sweep comes first */
    for (int key = 0; key < 4; key++)
        put_until(self, table, rk_int(self, key), one, RK_NO_WAIT);
    RK_FOR_EACH_ENTRY(self, key, value, table)
    check_equal(self, key, kept);
    int64_t sum;
    check(rk_is_none(rk_table_get(self, table, rk_int(self, 0))));
    check(!rk_table_delete(self, table, one));
    check_ok(rk_table_try_put(self, table, rk_int(self, 2), one,
                              &(rk_table_put_options){.if_absent = true}));
    check_ok(rk_table_add(self, table, rk_int(self, 3), 5, RK_FOREVER, &sum));
    check_int(sum, 5);
    rk_no_yield_end(self);

    put_until(self, table, KEY, one, RK_SECONDS(86400));
    rk_sleep(self, RK_SECONDS(1));
    rk_table_drop(self, table);
    rk_sleep(self, RK_SECONDS(1));
    check_int(runtime_stats(self).processes, 1);
}

STRESSED_TEST_WITH(a_counter_expires_as_the_addition_that_made_it_said, .seed = 1) {
    rk_term table = rk_table_new(self, NULL), lasting = rk_atom("lasting");
    int64_t sum;
    check_ok(rk_table_add(self, table, lasting, 1, (rk_time){0}, NULL));
    check_ok(rk_table_add(self, table, lasting, 1, RK_SECONDS(1), NULL));
    for (int step = 0; step < 9; step++) {
        check_ok(rk_table_add(self, table, KEY, 1, RK_SECONDS(10), &sum));
        check_int(sum, step % 3 + 1);
        rk_sleep(self, RK_SECONDS(4));
    }
    check_int(rk_table_size(self, table), 1); /* a sweep took the last counter */
    check_term(self, rk_table_get(self, table, lasting), "2");
}

STRESSED_TEST_WITH(entries_expire, .seed = 1) {
    expire(self, false);
    expire(self, true);
}

static void put_expiring_token(rk_proc *self, rk_term table) {
    put_until(self, table, KEY, new_token(self, 0), RK_SECONDS(1));
}

PROCESS_TEST_WITH(a_sweeper_or_reaper_that_is_killed_is_replaced, .seed = 1) {
    rk_term table = rk_table_new(self, NULL);
    run_apart(self, put_token, table);
    run_apart(self, put_expiring_token, table);
    check_int(runtime_stats(self).processes, 3);
    RK_FOR_EACH(pid, rk_processes(self))
        if (!rk_equal(pid, rk_self(self)))
            rk_send_exit(self, pid, rk_atom("kill"));
    rk_sleep(self, RK_SECONDS(2));
    check_int(tokens_alive(), 0);
}

/* Seeds and kills */

static uint64_t story;

/* Each tuple has two equal halves. */
static void scribble(rk_proc *self, rk_term table) {
    for (long i = 0;; i++) {
        rk_term key = rk_int(self, i * 7 % 50), value = rk_make(self, "{[%], [%]}", i, i);
        put_until(self, table, key, value, RK_MILLIS(1));
        check_ok(rk_table_add(self, table, rk_atom("count"), 1, RK_FOREVER, NULL));
        rk_table_take(self, table, rk_int(self, i % 50));
    }
}

static void scribble_among_kills(rk_proc *self) {
    for (int ordered = 0; ordered < 2; ordered++) {
        rk_term table = rk_table_new(self, &(rk_table_options){.ordered = ordered}),
                scribblers = RK_NIL;
        for (int round = 0; round < 15; round++) {
            scribblers = rk_cons(self, rk_spawn(self, scribble, table), scribblers);
            rk_sleep(self, RK_MICROS(100));
            RK_FOR_EACH_ENTRY(self, key, value, table) {
                check(!rk_is_tuple(value) || rk_equal(rk_element(value, 0), rk_element(value, 1)));
                story = story * 31 + rk_hash(rk_tuple2(self, key, value));
            }
            if (round % 3 == 2)
                RK_FOR_EACH(pid, scribblers)
                    rk_send_exit(self, pid, rk_atom("kill"));
        }
        rk_sleep(self, RK_SECONDS(1));
        check_int(rk_table_size(self, table), 1);
        check(rk_table_delete(self, table, rk_atom("count")));
        check_int(memory_of(self, table), 0);
    }
}

static uint64_t story_of(uint64_t seed) {
    story = 0;
    run_as_process(scribble_among_kills, &(rk_options){.seed = seed});
    return story;
}

TEST(a_seed_fixes_what_is_read_and_kills_leave_entries_whole) {
    size_t before = rk__pages_in_use();
    uint64_t seed = test_seed() | 1, first = story_of(seed);
    check(story_of(seed + 1) != first);
    check_int(story_of(seed), first);
    check_int(rk__pages_in_use(), before);
}

/* Want of memory */

static long acknowledged;

static rk_term deep_key(rk_proc *self, long n) {
    rk_term key = rk_int(self, n);
    for (int depth = 0; depth < 20; depth++)
        key = rk_tuple2(self, key, RK_NIL);
    return key;
}

/* Ends at the first want. The entries from `acknowledged` on are as they were. */
static void rewrite(rk_proc *self, rk_term table) {
    for (long n = 0; n < 12; n++) {
        rk_term key = deep_key(self, n), value = count_to(self, n == 3 ? 600 : 2);
        if (n % 3 == 1)
            rk_table_take(self, table, key);
        else if (rk_table_try_put(self, table, key, value,
                                  &(rk_table_put_options){.expiry = RK_SECONDS(500)}) != RK_OK)
            return;
        acknowledged = n + 1;
    }
    RK_FOR_EACH_ENTRY(self, key, value, table)
    check(!rk_is_none(value));
    rk_term own = rk_table_new(self, &(rk_table_options){.name = NAME});
    put_numbers(self, own, 0, 20);
    rk_tables(self);
    rk_table_clear(self, own);
}

static void starve_in_turn(rk_proc *self) {
    for (int ordered = 0; ordered < 2; ordered++) {
        long nth = 1;
        for (bool failed = true; failed; nth++) {
            rk_term table = rk_table_new(self, &(rk_table_options){.ordered = ordered});
            for (long n = 0; n < 12; n++)
                if (n % 3 != 2)
                    rk_table_put(self, table, deep_key(self, n), KEY);
            acknowledged = 0;
            rk_term pid = rk_spawn(self, rewrite, table);
            rk__pool_fail_nth(nth);
            while (rk_is_alive(self, pid))
                rk_yield(self);
            failed = rk__pool_fail_nth(0) == 0;
            for (long n = 0; n < 12; n++) {
                rk_term value = rk_table_take(self, table, deep_key(self, n));
                if (n % 3 == (n < acknowledged ? 1 : 2))
                    check(rk_is_none(value));
                else
                    check(n < acknowledged ? rk_is_cons(value) : rk_equal(value, KEY));
            }
            check_int(memory_of(self, table), 0);
            rk_table_drop(self, table);
        }
        check_range(nth, 50, INT64_MAX);
        check_int(rk__oldest_section(), atomic_load(&rk__epochs.current));
    }
}

TEST(any_allocation_may_fail_and_nothing_is_lost) {
    size_t before = rk__pages_in_use();
    run_as_process(starve_in_turn, &(rk_options){.schedulers = 1, .log_level = RK_LOG_OFF});
    check_int(rk__pages_in_use(), before);
}
