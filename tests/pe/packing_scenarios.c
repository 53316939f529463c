/* Terms of every kind and shape, there and back. */
#include "pe/scenario.h"

#include <stdio.h>
#include <string.h>

static rk_term identity(rk_proc *self, rk_term term) {
    return term;
}
RK_REGISTER(identity);

static rk_term round_trip(rk_proc *self, rk_term term) {
    return value_of(self, rk_compute(self, far(1), identity, term));
}

static rk_term hash_of(rk_proc *self, rk_term term) {
    return rk_uint(self, rk_hash(term));
}
RK_REGISTER(hash_of);

/* The hash shows that it was right over there too, and did not merely go wrong both ways. */
static void check_crossing(rk_proc *self, rk_term term) {
    check(rk_equal(round_trip(self, term), term));
    check_equal(self, value_of(self, rk_compute(self, far(2), hash_of, term)), hash_of(self, term));
}

static void every_kind_of_term_crosses(rk_proc *self) {
    static const char text[] = "[0, -1, 2305843009213693952, -2305843009213693953, 1.5, -0.0, "
                               "123456789012345678901234567890, ok, 'née', '', [], {}, #{}, <<>>, "
                               "[a | b], {{{x}}}, #{k => #{[1] => {v}}}, <<\"short\">>]";
    rk_term terms;
    check_ok(rk_parse(self, text, strlen(text), &terms));
    check_crossing(self, terms);
    check_crossing(self, rk_freeze(self, rk_tuple2(self, terms, terms)));
    RK_FOR_EACH(term, terms)
        check_crossing(self, term);
    check_crossing(self, rk_bit_string(self, "bits", 29));
    check_crossing(self, rk_fun(self, rk_atom("lists"), rk_atom("sort"), 1));

    static const size_t sizes[] = {1, 8, 63, 64, 65, 8191, 8192, 8193, 3000001};
    for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
        rk_term binary = patterned(self, sizes[i]);
        check_crossing(self, rk_tuple3(self, binary, rk_binary_slice(self, binary, 0, sizes[i] / 2),
                                       rk_binary_slice(self, binary, 1, sizes[i] - 1)));
    }
}

/* More of them than a PE remembers having sent. */
static void atoms_cross_by_name(rk_proc *self) {
    rk_term atoms = RK_NIL;
    for (int i = 0; i < 3000; i++) {
        char name[32];
        snprintf(name, sizeof name, "atom number %d", i);
        atoms = rk_cons(self, rk_atom(name), atoms);
    }
    check_crossing(self, atoms);
    check_crossing(self, atoms);
}

static void deep_and_wide_terms_cross(rk_proc *self) {
    const int size = is_stressed() ? 500 : (int)scaled(60000);
    rk_term deep = RK_NIL, list = RK_NIL, map = rk_map_new(self);
    for (int i = 0; i < size; i++) {
        deep = rk_tuple2(self, deep, RK_NIL);
        list = rk_cons(self, rk_float(self, i), list);
        if (i % 50 == 0)
            map = rk_map_put(self, map, rk_int(self, i * 7919 % size), RK_NIL);
    }
    check_crossing(self, rk_tuple4(self, deep, list, rk_tuple_from_list(self, list), map));
}

static void sharing_is_kept(rk_proc *self) {
    rk_term tree = patterned(self, 100000);
    for (int i = 0; i < 100; i++) /* as a tree it has 2^100 leaves */
        tree = rk_tuple2(self, tree, tree);
    check(rk_equal(round_trip(self, tree), tree));
    check(rk_equal(round_trip(self, rk_freeze(self, tree)), tree));

    rk_term whole = patterned(self, 50000);
    rk_term pair = round_trip(self, rk_tuple2(self, rk_binary_slice(self, whole, 1, 40000),
                                              rk_binary_slice(self, whole, 1, 40000)));
    check(rk_binary_bytes(rk_element(pair, 0)) == rk_binary_bytes(rk_element(pair, 1)));
}

static rk_term make_identifiers(rk_proc *self, rk_term unused) {
    rk_term timer = rk_send_after(self, PATIENCE, rk_self(self), RK_NIL);
    check(rk_cancel_timer(self, timer));
    return rk_make(self, "[%, %, %, %]", rk_self(self), rk_make_ref(self), rk_alias(self), timer);
}
RK_REGISTER(make_identifiers);

static rk_term finds_its_keys(rk_proc *self, rk_term map) {
    bool found = true;
    rk_map_cursor cursor = rk_map_begin(map);
    for (rk_term key, value; rk_map_next(&cursor, &key, &value);)
        found &= rk_equal(rk_map_get(map, key), key);
    return rk_bool(found);
}
RK_REGISTER(finds_its_keys);

static void pids_and_references_stay_distinct_and_in_order(rk_proc *self) {
    rk_term map = rk_map_new(self);
    for (int i = 0; i < 12; i++) {
        rk_term made = value_of(self, rk_compute(self, far(i), make_identifiers, RK_NONE));
        RK_FOR_EACH(id, made)
            map = rk_map_put(self, map, id, id);
    }
    check_int(rk_map_size(map), 48);
    check_crossing(self, map);
    for (int i = 0; i < 3; i++)
        check_term(self, value_of(self, rk_compute(self, far(i), finds_its_keys, map)), "true");
}

static void references_are_themselves_when_they_return(rk_proc *self) {
    rk_term timer = rk_send_after(self, PATIENCE, rk_self(self), RK_NIL);
    check(rk_cancel_timer(self, round_trip(self, timer)));
    check(rk_demonitor(self, round_trip(self, rk_monitor(self, rk_self(self)))));
    check(rk_is_alive(self, round_trip(self, rk_self(self))));
}

static void send_a_resource(rk_proc *self, rk_term to) {
    rk_term channel, placeholder = rk_placeholder(self, &channel);
    rk_send(self, to,
            rk_make(self, "{%, [%, %]}", rk_self(self), placeholder, some_resource(self)));
}

static rk_term give_a_resource(rk_proc *self, rk_term how) {
    if (rk_match(self, how, "exit"))
        rk_exit(self, rk_make(self, "{oops, %}", some_resource(self)));
    return some_resource(self);
}
RK_REGISTER(give_a_resource);

static void a_resource_stays_on_its_pe(rk_proc *self) {
    if (rk_pe_count() == 1) {
        check(rk_is_resource(round_trip(self, some_resource(self))));
        return;
    }
    rk_term pid = rk_spawn_on(self, 1, echo, RK_NONE), value;
    check_term_contains(self, exit_reason_of(self, send_a_resource, pid), "cannot leave its PE");
    check_term(self, echoed(self, pid, rk_atom("alive")), "alive");
    rk_kill(self, pid);

    check_status(rk_await(self, rk_compute(self, 1, give_a_resource, RK_NIL), PATIENCE, &value),
                 RK_EXITED);
    check_term_contains(self, rk_reason(self), "cannot leave its PE");
    check_status(end_of(self, rk_compute(self, 1, give_a_resource, rk_atom("exit"))), RK_EXITED);
    check(rk_match(self, rk_reason(self), "{unsendable, _}"));
    check_term_contains(self, rk_reason(self), "{oops,#Resource<thing");
}

const scenario packing_scenarios[] = {
    SCENARIO(every_kind_of_term_crosses),
    SCENARIO(atoms_cross_by_name),
    SCENARIO(deep_and_wide_terms_cross),
    SCENARIO(sharing_is_kept),
    SCENARIO(pids_and_references_stay_distinct_and_in_order),
    SCENARIO(references_are_themselves_when_they_return),
    SCENARIO(a_resource_stays_on_its_pe),
    {0},
};
