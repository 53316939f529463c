/* test_order.c: order, equality and hash. */
#include "refusal.h"

#include "term/core/data.h"
#include "term/identity/origin.h"

#include <float.h>
#include <math.h>

/* `a` and `b` are level if `order` is zero, and then equal if `equal`. */
static void check_order(rk_term a, rk_term b, int order, bool equal) {
    if (rk_compare(a, b) == order && rk_compare(b, a) == -order && rk_equal(a, b) == equal &&
        (rk_hash(a) == rk_hash(b)) == equal)
        return;
    char a_text[100];
    char b_text[100];
    rk_format(a_text, sizeof a_text, a);
    rk_format(b_text, sizeof b_text, b);
    fail_test("%s and %s: order %d, equal %d, same hash %d", a_text, b_text, rk_compare(a, b),
              rk_equal(a, b), rk_hash(a) == rk_hash(b));
}

static void check_rising(const rk_term *terms, size_t count) {
    for (size_t i = 0; i < count; i++)
        for (size_t j = i; j < count; j++)
            check_order(terms[i], terms[j], i < j ? -1 : 0, i == j);
}

static rk_term read_facts(rk_proc *self, size_t which) {
    char text[4096];
    snprintf(text, sizeof text, "%s/tests/term/order.terms", source_dir());
    FILE *file = fopen(text, "r");
    check(file);
    size_t size = fread(text, 1, sizeof text, file);
    fclose(file);
    rk_term facts;
    check_ok(rk_parse_all(self, text, size, NULL, &facts));
    return rk_tuple_from_list(self, rk_element(rk_tuple_from_list(self, facts), which));
}

STRESSED_TEST(the_order_is_erlangs) {
    rk_term levels = read_facts(self, 0);
    rk_term constants = rk_freeze(self, levels);
    for (size_t i = 0; i < rk_arity(levels); i++) {
        for (size_t j = i; j < rk_arity(levels); j++) {
            size_t a_index = 0;
            RK_FOR_EACH(a, rk_element(levels, i)) {
                size_t b_index = 0;
                RK_FOR_EACH(b, rk_element(constants, j))
                    check_order(a, b, i < j ? -1 : 0, b_index++ == a_index && i == j);
                a_index++;
            }
        }
    }
}

STRESSED_TEST(the_order_of_keys_is_erlangs) {
    rk_term keys = rk_tuple_to_list(self, read_facts(self, 1));
    rk_term map = rk_map_new(self);
    RK_FOR_EACH(key, rk_reverse(self, keys))
        map = rk_map_put(self, map, key, RK_NIL);
    rk_term found = RK_NIL;
    RK_FOR_EACH_PAIR(key, value, map)
        found = rk_cons(self, key, found);
    check_equal(self, rk_reverse(self, found), keys);
}

PROCESS_TEST(the_zeros_are_level_but_differ) {
    rk_term minus = rk_float(self, -0.0);
    rk_term plus = rk_float(self, 0.0);
    check_order(minus, plus, 0, false);
    check_order(minus, rk_int(self, 0), 0, false);
    check_order(rk_map_put(self, rk_map_new(self), minus, RK_NIL),
                rk_map_put(self, rk_map_new(self), plus, RK_NIL), -1, false);
}

/* `top` times 2^(64 * (count - 1)), plus `low`. */
static rk_term big(rk_proc *self, bool negative, size_t count, uint64_t top, uint64_t low) {
    rk__word *object = rk__alloc_boxed(self, RK_BOX_BIG, count, negative);
    memset(object + 1, 0, count * sizeof *object);
    object[1] = low;
    object[count] = top;
    return rk__boxed_at(object);
}

PROCESS_TEST(numbers_of_any_size_have_a_place) {
    const uint64_t top_of_max = ~(uint64_t)0x7FF;
    const rk_term rising[] = {
        rk_float(self, -INFINITY), big(self, true, 17, 1, 0), rk_float(self, -DBL_MAX),
        big(self, true, 2, 1, 1),  rk_float(self, -0x1p64),   rk_int(self, INT64_MIN),
        rk_int(self, 0),           rk_uint(self, UINT64_MAX), rk_float(self, 0x1p64),
        big(self, false, 2, 1, 1), big(self, false, 2, 2, 0), rk_float(self, 0x1p116),
        big(self, false, 3, 1, 0), rk_float(self, DBL_MAX),   big(self, false, 16, top_of_max, 1),
        rk_float(self, INFINITY),  rk_float(self, NAN),       rk_atom("")};
    check_rising(rising, RK_COUNT_OF(rising));
    check_order(big(self, false, 16, top_of_max, 0), rk_float(self, DBL_MAX), 0, false);
    check_order(big(self, true, 2, 1, 4096), rk_float(self, -0x1p64 - 4096), 0, false);
    check_order(big(self, true, 3, 5, 6), big(self, true, 3, 5, 6), 0, true);
    check_order(rk_float(self, NAN), rk_float(self, -NAN), 0, true);
}

static rk_term remote_pid(const char *node, uint32_t creation, uint32_t high, uint32_t id) {
    rk_term pid;
    check_ok(rk__remote_pid((rk__origin){rk_atom(node), creation, high}, id, &pid));
    return pid;
}

TEST(a_remote_pid_keeps_all_its_parts) {
    rk_term pid = remote_pid("a@b", UINT32_MAX - 1, UINT32_MAX - 2, UINT32_MAX);
    for (uint32_t i = 0; i < 1000; i++)
        check_int(rk__pid_origin(remote_pid("a@b", i, 0, 0)).creation, i);
    check(rk_is_pid(pid));
    check_string(rk_atom_name(rk__pid_origin(pid).node), "a@b");
    check_int(rk__pid_origin(pid).high, UINT32_MAX - 2);
    check_int(rk__pid_id(pid), UINT32_MAX);
    check(rk_equal(pid, remote_pid("a@b", UINT32_MAX - 1, UINT32_MAX - 2, UINT32_MAX)));
    check_string(rk_atom_name(rk__local_node()), "nonode@nohost");
    rk__set_local_node(rk_atom("me@here"), 1);
    check_string(rk_atom_name(rk__local_node()), "me@here");
}

PROCESS_TEST(references_resources_and_pids_lie_between_atoms_and_tuples) {
    static const rk_resource_type thing = {.name = "thing"};
    rk_term older = rk_resource_new(self, &thing, 0, 0);
    const rk_term rising[] = {rk_atom("z"),
                              rk_make_ref(self),
                              older,
                              rk_resource_new(self, &thing, 0, 0),
                              rk_self(self),
                              remote_pid("b", 9, 0, 1),
                              remote_pid("a", 2, 0, 2),
                              remote_pid("b", 1, 0, 2),
                              remote_pid("b", 2, 0, 2),
                              remote_pid("a", 1, 1, 0),
                              rk_tuple(self, 0, NULL)};
    check_rising(rising, RK_COUNT_OF(rising));
}

PROCESS_TEST(an_alias_equals_its_reference) {
    rk_term alias = rk_alias(self);
    rk_term ref = rk__unaliased(alias);
    check_order(alias, ref, 0, true);
    check_order(rk_cons(self, alias, ref), rk_cons(self, ref, alias), 0, true);
    check_term(self, rk_map_get(rk_map_put(self, rk_map_new(self), alias, RK_NIL), ref), "[]");
    check(!rk_equal(alias, rk_alias(self)));
}

PROCESS_TEST(none_equals_only_itself) {
    check(rk_equal(RK_NONE, RK_NONE));
    check(!rk_equal(RK_NONE, RK_NIL) && !rk_equal(rk_map_new(self), RK_NONE));
}

typedef rk_term wrap_fn(rk_proc *self, rk_term inner);

static rk_term in_tuple(rk_proc *self, rk_term inner) {
    return rk_tuple2(self, inner, RK_NIL);
}

static rk_term in_head(rk_proc *self, rk_term inner) {
    return rk_cons(self, inner, RK_NIL);
}

static rk_term in_key(rk_proc *self, rk_term inner) {
    return rk_map(self, 1, (rk_term[]){inner, RK_NIL});
}

static rk_term twice_in_tuple(rk_proc *self, rk_term inner) {
    return rk_tuple2(self, inner, inner);
}

static rk_term twice_in_cell(rk_proc *self, rk_term inner) {
    return rk_cons(self, inner, inner);
}

static rk_term twice_in_map(rk_proc *self, rk_term inner) {
    return rk_map(self, 1, (rk_term[]){inner, inner});
}

static rk_term nest(rk_proc *self, wrap_fn *wrap, size_t depth, rk_term core) {
    while (depth-- > 0)
        core = wrap(self, core);
    return core;
}

PROCESS_TEST(terms_may_be_a_million_deep) {
    wrap_fn *const wraps[] = {in_tuple, in_head, in_key};
    for (size_t i = 0; i < RK_COUNT_OF(wraps); i++) {
        rk_term a = nest(self, wraps[i], (size_t)scaled(1000000), rk_int(self, 1));
        rk_term b = nest(self, wraps[i], (size_t)scaled(1000000), rk_float(self, 1));
        check_int(rk_compare(a, b), wraps[i] == in_key ? -1 : 0);
        check(!rk_equal(a, b));
        check(rk_hash(a) != rk_hash(b));
    }
}

PROCESS_TEST(a_graph_is_not_walked_along_each_of_its_paths) {
    wrap_fn *const wraps[] = {twice_in_tuple, twice_in_cell, twice_in_map};
    for (size_t i = 0; i < RK_COUNT_OF(wraps); i++) {
        rk_term a = nest(self, wraps[i], 100, RK_NIL);
        rk_term b = nest(self, wraps[i], 100, RK_NIL);
        check_order(a, b, 0, true);
        check_order(rk_make(self, "{%, %, 1}", a, a), rk_make(self, "{%, %, 2}", b, b), -1, false);
    }
}

PROCESS_TEST(parts_that_were_level_as_values_are_compared_again_as_keys) {
    rk_term a = nest(self, twice_in_tuple, 100, rk_int(self, 1));
    rk_term b = nest(self, twice_in_tuple, 100, rk_float(self, 1));
    check_order(a, b, 0, false);
    check_order(rk_tuple2(self, a, in_key(self, a)), rk_tuple2(self, b, in_key(self, b)), -1,
                false);
}

static rk_term unshared_tree(rk_proc *self, int depth) {
    if (depth == 0)
        return RK_NIL;
    return rk_tuple2(self, unshared_tree(self, depth - 1), unshared_tree(self, depth - 1));
}

PROCESS_TEST(sharing_does_not_show) {
    check_order(nest(self, twice_in_tuple, 14, RK_NIL), unshared_tree(self, 14), 0, true);
}

static rk_term counting_down(rk_proc *self, int from, rk_term tail) {
    for (int i = 1; i <= from; i++)
        tail = rk_cons(self, rk_int(self, i), tail);
    return tail;
}

static rk_term every_tail(rk_proc *self, int count, bool shared) {
    rk_term list = RK_NIL, tails = RK_NIL;
    for (int i = 1; i <= count; i++) {
        list = shared ? rk_cons(self, rk_int(self, i), list) : counting_down(self, i, RK_NIL);
        tails = rk_cons(self, list, tails);
    }
    return tails;
}

PROCESS_TEST(shared_tails_hash_as_their_copies_do) {
    rk_term shared = every_tail(self, 900, true), apart = every_tail(self, 900, false);
    check_order(shared, apart, 0, true);
    check_order(rk_reverse(self, shared), rk_reverse(self, apart), 0, true);
}

/* Walking each tail anew would take 10^10 steps, and the test would time out. */
PROCESS_TEST(a_shared_tail_is_not_walked_for_each_list) {
    rk_term tail = counting_down(self, (int)scaled(1000000), RK_NIL), lists = RK_NIL;
    for (int i = 0; i < 10000; i++)
        lists = rk_cons(self, rk_cons(self, rk_int(self, i), tail), lists);
    check(rk_hash(lists) != rk_hash(rk_reverse(self, lists)));
}

PROCESS_TEST(the_hash_tells_where_an_item_is) {
    rk_term terms =
        rk_make(self, "{[a, b], [b, a], [a | b], [[a], b], [[a, b]], [a, [b]], [a, b, []],"
                      " {a, b}, #{a => b}, #{b => a}, #{a => a, b => b},"
                      " #{a => b, b => a}, [[a, b], [c, d]], [[a, c], [b, d]], #{}, {}}");
    for (size_t i = 0; i < rk_arity(terms); i++)
        for (size_t j = 0; j < i; j++)
            check(rk_hash(rk_element(terms, i)) != rk_hash(rk_element(terms, j)));
}

PROCESS_TEST(long_binaries_inside_terms_are_compared_to_the_end) {
    uint8_t bytes[5000] = {0};
    rk_term a = in_tuple(self, rk_binary(self, bytes, sizeof bytes));
    check_order(a, in_tuple(self, rk_binary(self, bytes, sizeof bytes)), 0, true);
    bytes[sizeof bytes - 1] = 1;
    check_order(a, in_tuple(self, rk_binary(self, bytes, sizeof bytes)), -1, false);
}

PROCESS_TEST(the_low_bits_of_hashes_spread_regular_keys) {
    enum {
        BUCKETS = 256,
        EACH = 256
    };
    for (int shift = 0; shift < 48; shift += 8) {
        unsigned counts[BUCKETS] = {0};
        for (int64_t i = 0; i < BUCKETS * EACH; i++)
            counts[rk_hash(rk_int(self, i << shift)) % BUCKETS]++;
        for (size_t i = 0; i < BUCKETS; i++)
            check_range(counts[i], EACH / 2, EACH * 3 / 2);
    }
}

REFUSAL_TEST(comparing_none, badarg, "rk_compare: expected a term", rk_compare(RK_NIL, RK_NONE))
REFUSAL_TEST(hashing_none, badarg, "rk_hash: expected a term", rk_hash(RK_NONE))
