/* test_parse.c: text as terms. test_erlang_text.sh compares more with Erlang itself. */
#include "refusal.h"

#include "memory/pool.h"
#include "term/core/status.h"

#include <stdlib.h>
#include <string.h>

static rk_status parse(rk_proc *self, const char *text, const rk_parse_options *options,
                       rk_term *term) {
    return rk_parse_with(self, text, strlen(text), options, term);
}

static void check_refused(rk_proc *self, const char *text, const rk_parse_options *options,
                          rk_status status, const char *reason) {
    rk_term term = RK_NIL;
    check_status(parse(self, text, options, &term), status);
    check(rk_is_nil(term));
    check_term_contains(self, rk_reason(self), reason);
}

/* `opening`, then `count` times `item`. The caller frees it. */
static char *repeated(const char *opening, char item, size_t count) {
    size_t size = strlen(opening);
    char *text = calloc(size + count + 1, 1);
    memset(mempcpy(text, opening, size), item, count);
    return text;
}

STRESSED_TEST(every_spelling_gives_its_term) {
    static const char *const rows[][2] = {
        {"\357\273\277% head\r\n{ a ,\r\n\tb } . % tail", "{a,b}"},
        {"[1_000, +5, - 5, -0, 2#101, 16#fF, 36#Z, 007]", "[1000,5,-5,0,5,255,35,7]"},
        {"[$a, $ , $%, $\\n, $\\s, $\\^a, $\\x{44F}, $я, -$a]", "[97,32,37,10,32,1,1103,1103,-97]"},
        {"[2305843009213693951, 2305843009213693952]", "[2305843009213693951,2305843009213693952]"},
        {"8#1777777777777777777777777", "9444732965739290427391"},
        {"[1.5, -2.0E+3, 1_0.0_1e-0_1, 1.0e-999]", "[1.5,-2.0e3,1.001,0.0]"},
        {"1.", "1"},
        {"\"a%\" % comment\n \"\\101\\x41\\0\\q\\\"\"", "[97,37,65,65,0,113,34]"},
        {"[\"\", [a | [b | []]], [a | b]]", "[[],[a,b],[a|b]]"},
        {"['a', 'A\\'\\x{44F}', été, a@b, end]", "[a,'A\\'я',été,a@b,'end']"},
        {"#{b => 1, \"k\" => 2, {a} => 3, b => 4}", "#{b => 4,{a} => 3,[107] => 2}"},
        {"<<1, -1, \"é\", \"é\"/utf8, 1103/utf8, 258:16, \"a\":16>>",
         "<<1,255,233,195,169,209,143,1,2,0,97>>"},
        {"[<< >>, <<\"\">>, <<\"1234\" \"5678\">>]", "[<<>>,<<>>,<<\"12345678\">>]"}};
    for (size_t i = 0; i < RK_COUNT_OF(rows); i++) {
        rk_term term;
        check_ok(parse(self, rows[i][0], NULL, &term));
        check_string(rk_c_string(self, rk_to_text(self, term)), rows[i][1]);
    }
    check_term(self, rk_int(self, -(INT64_C(1) << 61)), "-2305843009213693952");
    check_term(self, rk_int(self, -(INT64_C(1) << 61) - 1), "-2305843009213693953");
}

PROCESS_TEST(a_fault_has_a_line_a_column_and_a_cause) {
    static const char *const rows[][2] = {
        {"", "{1,1,<<\"expected a term, found the end of the text"},
        {"{a,\r\n 'é' b}", "{2,6,<<\"expected ',' or '}', found 'b'"},
        {"[a,]", "{1,4,<<\"expected a term, found ']'"},
        {"[a|b,c]", "{1,5,<<\"expected ']'"},
        {"[a", "expected ',', '|' or ']'"},
        {"#{a := 1}", "expected '=>'"},
        {"a. b.", "{1,4,<<\"expected the end of the text"},
        {"[\"ab\n]", "{1,2,<<\"this \\\" is never closed"},
        {"'a\\", "expected a character"},
        {"\"\"\"\na\n\"\"\"", "triple-quoted"},
        {"\"\351\"", "the byte 0xE9, which is not UTF-8"},
        {"\377\376a", "UTF-16"},
        {"“a”", "found U+201C"},
        {"\"\\xG\"", "two hexadecimal digits"},
        {"\"\\x{D800}\"", "no Unicode character"},
        {"\"\\x{100000000061}\"", "no Unicode character"},
        {"{Name}", "no variables"},
        {"_", "no variables"},
        {"<0.1.0>", "a pid cannot be read"},
        {"#Ref<0.1>", "only a map"},
        {"1e9", "1.0e9"},
        {"2#12", "the end of a number"},
        {"37#1", "from 2 to 36"},
        {"16#", "a digit of that base"},
        {"-a", "expected a digit"},
        {"1.0e309", "too large"},
        {"1.0e99999999999999999999999", "too large"},
        {"<<256>>", "does not fit"},
        {"<<-129>>", "does not fit"},
        {"<<\"я\">>", "add /utf8"},
        {"<<55296/utf8>>", "takes a Unicode character"},
        {"<<1.0>>", "takes an integer"},
        {"<<1:72>>", "up to 64"},
        {"<<1/utf16>>", "expected integer, float"},
        {"<<a>>", "an integer or a string"}};
    for (size_t i = 0; i < RK_COUNT_OF(rows); i++)
        check_refused(self, rows[i][0], NULL, RK_INVALID, rows[i][1]);
    rk_term term;
    check_status(rk_parse(self, "a\0b", 3, &term), RK_INVALID);
    check_status(rk_parse(self, NULL, 0, &term), RK_INVALID);
}

PROCESS_TEST(each_limit_holds_exactly) {
    static const struct {
        char item;
        size_t most;
        const char *reason;
    } rows[] = {{'9', 20000, "at most 20000 digits"}, {'a', 255, "at most 255 characters"}};
    rk_term term;
    for (size_t i = 0; i < RK_COUNT_OF(rows); i++) {
        char *text = repeated("", rows[i].item, rows[i].most + 1);
        check_ok(parse(self, text + 1, NULL, &term));
        check_refused(self, text, NULL, RK_LIMIT, rows[i].reason);
        free(text);
    }
    char *text = repeated("'", 'a', 5000);
    check_refused(self, text, NULL, RK_LIMIT, "at most 255 characters");
    free(text);

    rk_parse_options options = {.max_size = 8, .max_depth = 2};
    check_ok(parse(self, "{[1234]}", &options, &term));
    check_refused(self, "{[12345]}", &options, RK_LIMIT, "over 8 bytes");
    check_refused(self, "{[{}]}", &options, RK_LIMIT, "{1,3,<<\"nested more than 2 deep");
}

PROCESS_TEST(untrusted_text_can_be_kept_from_making_atoms) {
    rk_parse_options options = {.existing_atoms = true};
    rk_term term;
    check_ok(parse(self, "{ok, 'EXIT'}", &options, &term));
    check_refused(self, "{ok, unheard_of}", &options, RK_INVALID, "{1,6,<<\"no such atom");
    check(rk_is_none(rk_existing_atom("unheard_of", 10)));
}

STRESSED_TEST(a_file_of_terms_gives_a_list) {
    static const char text[] = "% settings\r\n{port, 80}.\r\n1.5.% why\r\n2.";
    rk_term terms;
    check_ok(rk_parse_all(self, text, strlen(text), NULL, &terms));
    check_term(self, terms, "[{port, 80}, 1.5, 2]");
    check_ok(rk_parse_all(self, text, 10, NULL, &terms));
    check_term(self, terms, "[]");
    check_status(rk_parse_all(self, text, strlen(text) - 1, NULL, &terms), RK_INVALID);
    check_term_contains(self, rk_reason(self), "{4,2,<<\"expected a full stop");
    check_status(rk_parse_all(self, "1.e5.", 5, NULL, &terms), RK_INVALID);
}

/* The copy has no byte to spare, so that a sanitizer sees any read past its end. */
PROCESS_TEST(damaged_text_is_refused_or_gives_a_term_that_reads_back) {
    static const char sample[] = "{a,'B\\x{44F}',[1_0,-2.5e3|$\\^a],#{\"k\\101\"=><<\"é\"/"
                                 "utf8,7:16>>},16#FFFFFFFFFFFFFFFFF}.";
    for (int round = 0; round < 20000; round++) {
        size_t size = sizeof sample - 1 - (round % 2 ? 0 : random_below(sizeof sample - 1));
        char *text = memcpy(malloc(size), sample, size);
        text[random_below(size)] =
            round % 3 ? sample[random_below(sizeof sample)] : (char)random_bits();
        rk_term term;
        rk_status status = rk_parse(self, text, size, &term);
        free(text);
        if (status == RK_OK)
            check_term(self, term, rk_c_string(self, rk_to_text(self, term)));
        else
            check(rk_match(self, rk_reason(self), "{_, _, _}"));
    }
}

static void parse_with_a_failure(rk_proc *self, rk_term nth) {
    static const char text[] = "[[[[[[[[[[[[[[[[[[[[#{<<\"k\">> => 1.5}]]]]]]]]]]]]]]]]]]]]";
    rk_term term;
    rk__pool_fail_nth(rk_int_value(nth));
    rk_status status = parse(self, text, NULL, &term);
    long left = rk__pool_fail_nth(0);
    if (status == RK_OK)
        check_term(self, term, text);
    else
        check_status(status, RK_NO_MEMORY);
    rk_exit(self, rk_bool(left > 0));
}

PROCESS_TEST_WITH(each_allocation_may_fail, .schedulers = 1) {
    for (int nth = 1;; nth++) {
        rk_term reason = exit_reason_of(self, parse_with_a_failure, rk_int(self, nth));
        if (rk_match(self, reason, "true")) {
            check_range(nth, 4, 100);
            return;
        }
        if (!rk_match(self, reason, "false"))
            check_term_contains(self, reason, "no_memory");
    }
}

PROCESS_TEST(a_long_reason_is_cut_between_characters) {
    check_status(rk__refusef(self, RK_INVALID, "%499sé", ""), RK_INVALID);
    check_int(rk_binary_size(rk_reason(self)), 499);
    check_status(rk__refusef(self, RK_INVALID, "%498sé!", ""), RK_INVALID);
    check_int(rk_binary_size(rk_reason(self)), 500);
}

REFUSAL_TEST(null_text, badarg, "rk_parse: expected text, got a null",
             rk_status_name(rk_parse(self, NULL, 1, &(rk_term){0})))
REFUSAL_TEST(a_null_pattern, badarg, "rk_pattern_new: expected text, got a null",
             rk_status_name(rk_pattern_new(self, NULL, NULL, 0, &(rk_pattern *){NULL})))
REFUSAL_TEST(null_kinds, badarg, "rk_pattern_new: expected the kinds",
             rk_status_name(rk_pattern_new(self, "%", NULL, 1, &(rk_pattern *){NULL})))
