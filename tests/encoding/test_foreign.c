/* Bit strings, funs, ports and native records, as a program reads them. */
#include "encoding/samples.h"
#include "term/refusal.h"

static rk_term point(rk_proc *self) {
    return decoded(self, BYTES(self, "\203C\0\0\0\2\1w\1mw\2ptw\1yw\1xa\1a\2"));
}

/* A closure over `value`, made by the process numbered `creator`. */
static rk_term closure(rk_proc *self, int creator, int value) {
    rk_term head = BYTES(self, "\203p\0\0\0\0\2"
                               "0123456789abcdef\0\0\0\3\0\0\0\1w\1ma\3a\7Xw\1n\0\0\0");
    rk_term parts = rk_make(self, "[%, %, 0, 0, 0, 0, 0, 0, 0, 9, 97, %]", head, creator, value);
    return decoded(self, rk_iolist_flatten(self, parts));
}

STRESSED_TEST(bit_strings_keep_only_their_bits) {
    rk_term bits = rk_bit_string(self, "\1\377", 11);
    check_int(rk_type_of(bits), RK_TYPE_BIT_STRING);
    check(rk_is_bit_string(bits) && !rk_is_binary(bits));
    check_int(rk_bit_size(bits), 11);
    check_term(self, rk_bit_string_padded(bits), "<<1, 224>>");
    check_equal(self, bits, rk_bit_string(self, "\1\340", 11));
    rk_term whole = rk_bit_string(self, "ab", 16);
    check_term(self, whole, "<<\"ab\">>");
    check(rk_is_bit_string(whole) && rk_bit_size(whole) == 16);
    check_int(rk_bit_size(rk_bit_string(self, NULL, 0)), 0);
}

PROCESS_TEST(long_bit_strings_compare_inside_other_terms) {
    static const uint8_t zeros[10000];
    rk_term shorter = rk_make(self, "{%}", rk_bit_string(self, zeros, 79999));
    check_int(rk_compare(shorter, rk_make(self, "{%}", RK_AS_BYTES(zeros, sizeof zeros))), -1);
    check_int(rk_compare(shorter, rk_make(self, "{%}", rk_bit_string(self, zeros, 79998))), 1);
}

STRESSED_TEST(funs_tell_their_module_and_arity) {
    rk_term sort = rk_fun(self, rk_atom("lists"), rk_atom("sort"), 1);
    rk_term local = closure(self, 1, 0);
    check(rk_is_fun(sort) && rk_type_of(local) == RK_TYPE_FUN);
    check_term(self,
               rk_make(self, "{%, %, %, %, %}", rk_fun_module(sort), rk_fun_name(sort),
                       rk_fun_arity(sort), rk_fun_module(local), rk_fun_arity(local)),
               "{lists, sort, 1, m, 2}");
    check(rk_is_none(rk_fun_name(local)));
}

PROCESS_TEST(a_closure_keeps_its_creator_but_is_not_compared_by_it) {
    rk_term first = closure(self, 1, 0), second = closure(self, 2, 0);
    check(rk_equal(first, second) && rk_hash(first) == rk_hash(second));
    check(!rk_equal(encoded(self, first), encoded(self, second)));
    check_int(rk_compare(first, closure(self, 1, 1)), -1);
}

STRESSED_TEST(records_are_read_and_updated_by_name) {
    rk_term record = point(self);
    check(rk_is_record(record) && !rk_is_tuple(record) && rk_type_of(record) == RK_TYPE_RECORD);
    check_term(self,
               rk_make(self, "{%, %, %, %}", rk_record_module(record), rk_record_name(record),
                       rk_record_fields(record), rk_record_get(record, rk_atom("x"))),
               "{m, pt, {y, x}, 2}");
    check(rk_is_none(rk_record_get(record, rk_atom("z"))));
    check_term_contains(self, rk_record_set(self, record, rk_atom("y"), rk_float(self, 0.5)),
                        "#m:pt{y = 0.5,x = 2}");
}

PROCESS_TEST(the_new_types_take_their_place_in_the_order) {
    rk_term port = decoded(self, BYTES(self, "\203Yw\1n\0\0\0\1\0\0\0\11"));
    check(rk_is_erlang_port(port) && rk_type_of(port) == RK_TYPE_ERLANG_PORT);
    rk_term ordered =
        rk_make(self, "[%, %, %, %, {1, 2, 3, 4, 5, 6}, %, #{}, [], %]", rk_make_ref(self),
                closure(self, 1, 0), port, rk_self(self), point(self), rk_bit_string(self, "", 1));
    check_equal(self, rk_sort(self, rk_reverse(self, ordered)), ordered);
}

REFUSAL_TEST(a_list_has_no_bit_size, badarg, "expected a bit string", rk_bit_size(RK_NIL))
REFUSAL_TEST(a_list_has_no_arity, badarg, "expected a fun", rk_fun_arity(RK_NIL))
REFUSAL_TEST(an_arity_fits_a_byte, badarg, "up to 255",
             rk_fun(self, rk_atom("m"), rk_atom("f"), 256))
REFUSAL_TEST(a_record_gains_no_field, badarg, "expected a field of the record, got z",
             rk_record_set(self, point(self), rk_atom("z"), RK_NIL))
