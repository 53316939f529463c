/* test_atom.c: the atom table, and statuses. */
#include "refusal.h"

#include "memory/pool.h"
#include "term/core/atom.h"
#include "term/core/status.h"

#include <stdio.h>
#include <string.h>

static rk_status try_numbered(size_t number, rk_term *atom) {
    char name[32];
    return rk_try_atom(name, (size_t)snprintf(name, sizeof name, "atom_%zu", number), atom);
}

TEST(atoms_need_no_runtime) {
    check(rk_is_none(rk_existing_atom("fresh", 5)));
    rk_term atom = rk_atom("fresh");
    check(rk_is_atom(atom));
    check(rk_equal(rk_existing_atom("fresh air", 5), atom));
    check(!rk_equal(rk_atom("fres"), atom));
    check_string(rk_atom_name(atom), "fresh");
    check_int(rk_atom_size(rk_atom("")), 0);
}

TEST(predefined_atoms_are_those_of_their_names) {
#define CHECK_AS(name, text)                                                                       \
    check_int(rk_atom(text).bits, RK_ATOM_NUMBER_##name << 8 | RK_IMM_ATOM);
#define CHECK_SPELLED(name) CHECK_AS(name, #name)
    RK_PREDEFINED_ATOMS(CHECK_SPELLED, CHECK_AS)
    check(rk_equal(rk_atom("$gen_call"), RK_ATOM(gen_call)));
    check_int(rk__atom_count(), RK_PREDEFINED_ATOM_COUNT);
}

TEST(booleans_are_atoms) {
    check(rk_equal(rk_bool(true), rk_atom("true")));
    check(rk_bool_value(rk_atom("true")) && !rk_bool_value(rk_atom("false")));
    check(rk_is_bool(rk_bool(false)) && !rk_is_bool(rk_atom("ok")) && !rk_is_bool(RK_NONE));
}

TEST(a_name_may_hold_a_nul) {
    rk_term atom;
    check_ok(rk_try_atom("a\0", 2, &atom));
    check_int(rk_atom_size(atom), 2);
    check_int(rk_compare(rk_atom("a"), atom), -1);
}

TEST(the_length_of_a_name_is_counted_in_characters) {
    char name[256 * 4];
    for (size_t i = 0; i < sizeof name; i++)
        name[i] = "\xF0\x9F\x90\xA6"[i % 4];
    rk_term atom;
    check_ok(rk_try_atom(name, sizeof name - 4, &atom));
    check_status(rk_try_atom(name, sizeof name, &atom), RK_INVALID);
    memset(name, 'a', sizeof name);
    check_ok(rk_try_atom(name, 255, &atom));
    check_status(rk_try_atom(name, 256, &atom), RK_INVALID);
}

TEST(a_name_must_be_utf8) {
    const char *bad[] = {"\x80",
                         "\xC0\xAF",
                         "\xC3",
                         "\xC3(",
                         "\xE0\x9F\xBF",
                         "\xED\xA0\x80",
                         "\xF0\x8F\xBF\xBF",
                         "\xF4\x90\x80\x80",
                         "\xFF"};
    const char *good[] = {"\x7F", "\xC2\x80", "\xE0\xA0\x80", "\xED\x9F\xBF", "\xF4\x8F\xBF\xBF"};
    rk_term atom;
    for (size_t i = 0; i < RK_COUNT_OF(bad); i++)
        check_status(rk_try_atom(bad[i], strlen(bad[i]), &atom), RK_INVALID);
    for (size_t i = 0; i < RK_COUNT_OF(good); i++)
        check_ok(rk_try_atom(good[i], strlen(good[i]), &atom));
}

static void make_one_more(rk_proc *self, rk_term arg) {
    (void)self, (void)arg;
    rk_atom("one_too_many");
}

PROCESS_TEST_WITH(a_full_table_refuses_only_new_atoms, .max_atoms = 1000) {
    rk_term atom;
    size_t made = 0;
    while (made <= 1000 && try_numbered(made, &atom) == RK_OK)
        made++;
    check_int(rk__atom_count(), 1000);
    check_status(try_numbered(made, &atom), RK_LIMIT);
    check_ok(try_numbered(0, &atom));
    rk_term reason = exit_reason_of(self, make_one_more, RK_NIL);
    check_term(self, rk_element(reason, 0), "system_limit");
    check_term_contains(self, reason, "one_too_many");
}

TEST(the_table_survives_each_failed_allocation) {
    rk_term atom;
    for (size_t i = 0; i < 600; i++) {
        rk__pool_fail_nth(1);
        check_status(try_numbered(i, &atom), RK_NO_MEMORY);
        check_ok(try_numbered(i, &atom));
    }
    check_int(rk__atom_count(), RK_PREDEFINED_ATOM_COUNT + 600);
    check_string(rk_atom_name(atom), "atom_599");
}

enum {
    RACERS = 4,
    RACED = 20000
};

static void *race(void *atoms) {
    for (size_t i = 0; i < RACED; i++) {
        rk_term *atom = (rk_term *)atoms + i;
        char name[32];
        snprintf(name, sizeof name, "atom_%zu", i);
        check_ok(try_numbered(i, atom));
        check_string(rk_atom_name(*atom), name);
    }
    return NULL;
}

TEST(threads_agree_while_the_table_grows) {
    static rk_term atoms[RACERS][RACED];
    pthread_t threads[RACERS];
    for (size_t i = 0; i < RACERS; i++)
        check_int(pthread_create(&threads[i], NULL, race, atoms[i]), 0);
    for (size_t i = 0; i < RACERS; i++)
        pthread_join(threads[i], NULL);
    for (size_t i = 1; i < RACERS; i++)
        check(memcmp(atoms[0], atoms[i], sizeof atoms[0]) == 0);
    check_int(rk__atom_count(), RK_PREDEFINED_ATOM_COUNT + RACED);
}

TEST(every_status_has_a_name_a_text_and_an_atom) {
#define CHECK_ROW(constant, value, name, text)                                                     \
    check_string(rk_status_name(constant), name);                                                  \
    check_string(rk_status_text(constant), text);                                                  \
    check_string(rk_atom_name(rk__status_atom(constant)), name);
    RK__STATUSES(CHECK_ROW)
    check_string(rk_status_name((rk_status)1000), "unknown");
}

STRESSED_TEST(the_reason_is_that_of_the_last_refusal) {
    check_term(self, rk_reason(self), "undefined");
    check_status(rk__refuse(self, RK_TIMEOUT), RK_TIMEOUT);
    check_term(self, rk_reason(self), "timeout");
    check_status(rk__refusef(self, RK_INVALID, "byte %d", 7), RK_INVALID);
    rk_collect(self);
    check_term(self, rk_reason(self), "<<\"byte 7\">>");
}

#define TIMES4(text) text text text text
REFUSAL_TEST(a_long_name, system_limit, "over 255 characters",
             rk_atom(TIMES4(TIMES4(TIMES4("abcd")))))
REFUSAL_TEST(a_latin1_name, badarg, "not valid UTF-8", rk_atom("caf\xE9"))
REFUSAL_TEST(a_null_name, badarg, "rk_atom: expected a name, got a null", rk_atom(NULL))
REFUSAL_TEST(the_name_of_a_list, badarg, "rk_atom_name: expected an atom, got []",
             rk_atom_name(RK_NIL))
REFUSAL_TEST(the_truth_of_ok, badarg, "expected true or false, got ok",
             rk_bool_value(rk_atom("ok")))
