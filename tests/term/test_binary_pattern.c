/* Patterns with arguments inside <<...>>. test_bit_syntax.sh compares generated ones with Erlang.
 */
#include "support/harness.h"
#include "support/probes.h"

#include "term/refusal.h"

#include <math.h>
#include <string.h>

STRESSED_TEST(integers_have_a_width_a_sign_and_an_order) {
    rk_term bytes = rk_make(self, "<<%, %:16, %:16/little, %:4, 1:3, %:1, %:64>>", -2, 0x102, 0x304,
                            9, (bool)true, UINT64_MAX);
    check_term(self, bytes, "<<254, 1, 2, 4, 3, 16#93, -1:64>>");

    int first = 0, second = 0, nibble = 0;
    bool flag = false;
    rk_term large = RK_NIL;
    check(rk_match(self, bytes, "<<%/signed, %:16/little, %:16/little, %:4, _:3, %:1, %:64>>",
                   &first, &second, 0x304, &nibble, &flag, &large));
    check(first == -2 && second == 0x201 && nibble == 9 && flag);
    check_equal(self, large, rk_uint(self, UINT64_MAX));
    check(!rk_match(self, bytes, "<<%, _/binary>>", -2));
    check(rk_match(self, bytes, "<<%, _:104>>", 254) && !rk_match(self, bytes, "<<_, _:96>>"));
    check(!rk_match(self, rk_atom("bytes"), "<<_/binary>>"));
}

STRESSED_TEST(floats_and_characters) {
    rk_term bytes = rk_make(self, "<<%/float, %:32/float-little, %/utf8>>", 1.5, -0.25F, 0x20AC);
    check_term(self, bytes, "<<1.5/float, 0, 0, 16#80, 16#BE, \"€\"/utf8>>");
    rk_term wide = RK_NIL;
    float narrow = 0;
    unsigned character = 0;
    check(rk_match(self, bytes, "<<%/float, %:32/little-float, %/utf8>>", &wide, &narrow,
                   &character));
    check_term(self, wide, "1.5");
    check(narrow == -0.25F && character == 0x20AC);
    check(!rk_match(self, rk_make(self, "<<16#C0, 16#80>>"), "<<_/utf8>>"));
    check(rk_match(self, rk_make(self, "<<%:32/float>>", INFINITY), "<<%:32/float>>", &narrow));
    check(isinf(narrow));
}

STRESSED_TEST(a_named_field_is_the_size_of_a_later_piece) {
    rk_term frames = rk_make(self, "<<A:16, B:8, %:A/binary, %:(B-1)/binary, \"!\">>",
                             RK_AS_TEXT("key"), rk_text(self, "value"));
    check_term(self, frames, "<<3:16, 6, \"keyvalue!\">>");

    char key[4];
    rk_term value = RK_NIL, rest = RK_NIL;
    check(rk_match(self, frames, "<<A:16, B, %:A/binary, %:(B-1)/binary, %/binary>>",
                   RK_INTO_TEXT(key, sizeof key), &value, &rest));
    check_string(key, "key");
    check_term(self, rk_make(self, "{%, %}", value, rest), "{<<\"value\">>, <<\"!\">>}");

    int number = 0;
    check(rk_match(self, rk_make(self, "<<2, 1, 0>>"), "<<N, %:N/unit:8>>", &number));
    check_int(number, 256);
    check(rk_match(self, frames, "<<_:%/binary, \"keyvalue!\">>", 3));
}

PROCESS_TEST(a_size_that_is_negative_or_too_large_does_not_match) {
    check(!rk_match(self, rk_make(self, "<<3, 1, 2>>"), "<<N, _:N/binary, _/binary>>"));
    check(!rk_match(self, rk_make(self, "<<3, 1, 2>>"), "<<N, _:(N-4)/binary, _/binary>>"));
    check(!rk_match(self, rk_make(self, "<<-1, 1>>"), "<<N/signed, _:(N+2)/binary>>"));
    check(!rk_match(self, rk_make(self, "<<-1:64>>"), "<<N:64, _:(N+1)/binary>>"));
    check(!rk_match(self, rk_make(self, "<<16#2000000000000000:64>>"), "<<N:64, _:N/binary>>"));
    check(!rk_match(self, rk_make(self, "<<9, 0:64, 1>>"), "<<N, %:N/unit:8>>", 1));
    check(!rk_match(self, rk_make(self, "<<1>>"), "<<_:%/binary, _/binary>>", -1));
}

STRESSED_TEST(a_piece_with_no_size_runs_to_the_literal_after_it) {
    rk_term text = rk_text(self, "GET /a b\r\nHost: c\r\n"), path = RK_NIL, rest = RK_NIL;
    check(rk_match(self, text, "<<%/binary, \" \", %/binary, \"\\r\\n\", %/binary>>",
                   RK_AS_TEXT("GET"), &path, &rest));
    check_term(self, rk_make(self, "{%, %}", path, rest), "{<<\"/a b\">>, <<\"Host: c\\r\\n\">>}");
    check(rk_match(self, text, "<<%/binary, \"\\r\\n\">>", &rest));
    check_term(self, rest, "<<\"GET /a b\\r\\nHost: c\">>");
    check(!rk_match(self, text, "<<_/binary, \"\\n\\n\", _/binary>>"));
    check(!rk_match(self, rk_text(self, "\n"), "<<_/binary, \"\\r\\n\">>"));
}

STRESSED_TEST(pieces_share_the_bytes_of_their_binary) {
    static const uint8_t payload[1000] = {7};
    rk_term whole = rk_make(self, "<<N:32, %:N/binary, %/binary>>", RK_AS_BYTES(payload, 600),
                            RK_AS_BYTES(payload, 400));
    rk_term first = RK_NIL;
    const uint8_t *second = NULL;
    size_t size = 0;
    check(rk_match(self, whole, "<<N:32, %:N/binary, %/binary>>", &first,
                   RK_INTO_BYTES(&second, &size)));
    check(rk_binary_bytes(first) == rk_binary_bytes(whole) + 4 && rk_binary_size(first) == 600);
    check(second == rk_binary_bytes(whole) + 604 && size == 400);
}

STRESSED_TEST(a_failed_match_binds_nothing_and_a_receive_can_look_inside) {
    rk_term self_pid = rk_self(self), body = RK_NIL;
    uint8_t narrow = 5;
    check(!rk_match(self, rk_make(self, "<<1, 256:16>>"), "<<%:1/binary, %:16>>", &body, &narrow));
    check(!rk_match(self, rk_make(self, "{<<1>>, no}"), "{<<%>>, yes}", &narrow));
    check(rk_is_nil(body) && narrow == 5);

    for (int id = 0; id < 10; id++)
        rk_send(self, self_pid, rk_make(self, "{data, <<%:16, \"body\", %>>}", id, '0' + id));
    check(rk_expect(self, RK_NO_WAIT, "{data, <<%:16, %/binary>>}", 8, &body));
    check_term(self, body, "<<\"body8\">>");
    check(rk_expect(self, RK_NO_WAIT, "{data, <<%:16, %/binary>>}", 6, &body));
    check_term(self, body, "<<\"body6\">>");
}

STRESSED_TEST(a_table_entry_is_matched_where_it_lies) {
    rk_term table = rk_table_new(self, NULL), rest = RK_NIL;
    int kind = 0;
    rk_table_put(self, table, RK_NIL, rk_make(self, "{a, <<4, \"rest\">>}"));
    check(rk_table_match(self, table, RK_NIL, "{a, <<%, %/binary>>}", &kind, &rest));
    check_int(kind, 4);
    check_term(self, rest, "<<\"rest\">>");
}

static const char long_text[300];

#define MAKE_REFUSED(name, detail, ...)                                                            \
    REFUSAL_TEST(name, badarg, detail, rk_make(self, __VA_ARGS__))
#define MATCH_REFUSED(name, detail, ...)                                                           \
    REFUSAL_TEST(name, badarg, detail, rk_match(self, RK_NIL, __VA_ARGS__))

MAKE_REFUSED(too_large_an_integer, "argument 2 is not an integer that fits", "<<%, %>>", 1, 256)
MAKE_REFUSED(too_small_an_integer, "argument 1 is not an integer that fits", "<<%>>", -129)
MAKE_REFUSED(too_large_a_float, "argument 1 is not a float that fits", "<<%:32/float>>", 1e39)
MAKE_REFUSED(a_surrogate, "is not a Unicode character", "<<%/utf8>>", 0xD800)
MAKE_REFUSED(a_term_of_another_type, "argument 1 is not a binary", "<<%/binary>>", RK_NIL)
MAKE_REFUSED(no_term, "argument 1 is not an integer", "<<%>>", RK_NONE)
MAKE_REFUSED(a_piece_of_another_size, "does not have the size", "<<%:2/binary>>", RK_AS_TEXT("abc"))
MAKE_REFUSED(a_piece_past_its_size_field, "argument 1 is too long for the field",
             "<<N, %:N/binary>>", RK_AS_BYTES(long_text, 256))
MAKE_REFUSED(too_wide_an_integer, "argument 2 is not the size", "<<%:%/unit:8>>", 1, 9)
MAKE_REFUSED(skipping_in_building, "only a match can skip", "<<_:8>>")
MAKE_REFUSED(text_for_an_integer, "needs /binary", "<<%>>", RK_AS_TEXT("a"))
MATCH_REFUSED(an_unused_name, "a name serves only as a later size", "<<N, _/binary>>")
MATCH_REFUSED(a_size_from_later, "must name an earlier field", "<<_:N/binary, N>>")
MATCH_REFUSED(a_size_from_itself, "must name an earlier field", "<<N:N/unit:8>>")
MATCH_REFUSED(a_piece_with_no_end, "must come last, or before literal", "<<_/binary, _>>")
MATCH_REFUSED(a_piece_inside_a_byte, "between two bytes", "<<_:4, _/binary, 0:4>>")
MATCH_REFUSED(bits_left_over, "a multiple of 8 bits", "<<_:7>>")
MATCH_REFUSED(a_size_in_bits_that_varies, "counts whole bytes", "<<N, _:N>>")
MATCH_REFUSED(two_byte_orders, "one byte order", "<<_:16/big-little>>")
