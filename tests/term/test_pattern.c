/* test_pattern.c: building and matching by patterns. */
#include "support/harness.h"

#include "term/pattern/pattern.h"

#include <float.h>
#include <math.h>
#include <string.h>

#define LONG_TEXT "a binary of more than sixty-four bytes, which lies outside of every heap"

/* Building */

STRESSED_TEST(each_argument_takes_its_type) {
    enum {
        SEVEN = 7
    };
    bool yes = true;
    rk_term list = rk_make(self, "[b]");
    check_term(self, rk_make(self, "ok"), "ok");
    check_term(self, rk_make(self, "%", list), "[b]");
    check_term(self, rk_make(self, "%", 0.0), "0.0");
    check_term(self,
               rk_make(self, "{%, %, %, %, %}", (int8_t)-1, (uint8_t)255, UINT32_MAX, SEVEN, 'a'),
               "{-1, 255, 4294967295, 7, 97}");
    check_term(self, rk_make(self, "[%, {%, {}} | %]", 1.5F, -2.5, list), "[1.5, {-2.5, {}}, b]");
    check_term(self, rk_make(self, "{%, %, %}", yes, RK_AS_BOOL(SEVEN > 8), RK_AS_BOOL(256)),
               "{true, false, true}");
    check_term(self,
               rk_make(self, "{%, %, %, %}", RK_AS_TEXT("hi"), RK_AS_BYTES("a\0b", 3),
                       RK_AS_BYTES(NULL, 0), RK_AS_ATOM("A b")),
               "{<<\"hi\">>, <<97, 0, 98>>, <<>>, 'A b'}");
    check_term(self, rk_make(self, "#{z => %, % => [%], a := #{}}", 1, list, 2.0),
               "#{a => #{}, z => 1, [b] => [2.0]}");
}

STRESSED_TEST(literals_are_the_same_on_the_first_use_and_later) {
    for (int round = 0; round < 2; round++) {
        check_term(self, rk_make(self, "done"), "done");
        check_term(self,
                   rk_make(self, "[{1.5, <<\"a%\">>, \"%\", $%}, -99999999999999999999 | %]", 3),
                   "[{1.5, <<97, 37>>, [37], 37}, -99999999999999999999 | 3]");
        check_term(self, rk_make(self, "{%, [%, %]}", RK_NIL, 0.0, 2U), "{[], [0.0, 2]}");
        rk_term term = rk_make(self, "{<<\"" LONG_TEXT "\">>, 1.5}");
        check_equal(self, rk_element(term, 0), rk_text(self, LONG_TEXT));
        check(rk_match(self, term, "{<<\"" LONG_TEXT "\">>, 1.5}"));
        check(!rk_match(self, term, "{<<\"" LONG_TEXT "!\">>, 1.5}"));
    }
}

/* Checks one variable type against a number, alone, in a tuple and deeper down. */
#define CHECK_BINDING(type, low, high)                                                             \
    do {                                                                                           \
        type alone = 1, flat = 1, nested = 1;                                                      \
        bool fits = rk_compare(number, rk_int(self, low)) >= 0 &&                                  \
                    rk_compare(number, rk_uint(self, high)) <= 0;                                  \
        check_int(rk_match(self, number, "%", &alone), fits);                                      \
        check_int(rk_match(self, rk_make(self, "{n, %}", number), "{n, %}", &flat), fits);         \
        check_int(rk_match(self, rk_make(self, "[%]", number), "[%]", &nested), fits);             \
        rk_term expected = fits ? number : rk_int(self, 1);                                        \
        check_equal(self, rk_make(self, "{%, %, %}", alone, flat, nested),                         \
                    rk_tuple3(self, expected, expected, expected));                                \
    } while (0)

static void check_integer(rk_proc *self, rk_term number, uint64_t bits) {
    CHECK_BINDING(int8_t, INT8_MIN, INT8_MAX);
    CHECK_BINDING(int16_t, INT16_MIN, INT16_MAX);
    CHECK_BINDING(int32_t, INT32_MIN, INT32_MAX);
    CHECK_BINDING(int64_t, INT64_MIN, INT64_MAX);
    CHECK_BINDING(uint8_t, 0, UINT8_MAX);
    CHECK_BINDING(uint16_t, 0, UINT16_MAX);
    CHECK_BINDING(uint32_t, 0, UINT32_MAX);
    CHECK_BINDING(unsigned long long, 0, UINT64_MAX);
    check_int(rk_match(self, number, "%", bits), rk_equal(number, rk_uint(self, bits)));
    check_int(rk_match(self, number, "%", (int64_t)bits),
              rk_equal(number, rk_int(self, (int64_t)bits)));
    check(!rk_match(self, number, "%", bits ^ UINT64_C(1) << 62));
}

PROCESS_TEST(an_integer_matches_only_where_it_fits) {
    for (int power = 0; power < 64; power++) {
        for (uint64_t bits = (UINT64_C(1) << power) - 1; bits <= (UINT64_C(1) << power) + 1;
             bits++) {
            check_integer(self, rk_uint(self, bits), bits);
            check_integer(self, rk_int(self, (int64_t)-bits), -bits);
        }
    }
    check_integer(self, rk_uint(self, UINT64_MAX), UINT64_MAX);
    check_integer(self, rk_make(self, "18446744073709551616"), 0);
    check_integer(self, rk_make(self, "-9223372036854775809"), INT64_MAX);
}

STRESSED_TEST(a_big_integer_leaves_the_heap_sound) {
    for (int i = 0; i < 50; i++)
        check_term(self, rk_make(self, "[%, {%}]", i % 2 ? INT64_MIN : 1, i % 2 ? 1 : UINT64_MAX),
                   i % 2 ? "[-9223372036854775808, {1}]" : "[1, {18446744073709551615}]");
    rk_collect(self);
}

/* Matching */

PROCESS_TEST(floats_and_integers_do_not_mix) {
    double wide = 0;
    float narrow = 0;
    long integer = 0;
    check(rk_match(self, rk_make(self, "{1.0e300, 0.5}"), "{%, %}", &wide, &narrow));
    check(wide == 1e300 && narrow == 0.5F);
    check(!rk_match(self, rk_float(self, DBL_MAX), "%", &narrow));
    check(!rk_match(self, rk_int(self, 1), "%", &wide));
    check(!rk_match(self, rk_int(self, 1), "%", 1.0));
    check(!rk_match(self, rk_float(self, 1), "%", &integer));
    check(!rk_match(self, rk_float(self, 1), "1"));
    check(!rk_match(self, rk_float(self, 0.0), "%", -0.0));
    check(rk_match(self, rk_float(self, NAN), "%", NAN));
}

PROCESS_TEST(a_failed_match_binds_nothing) {
    long n = 0;
    rk_term term = RK_NIL;
    char text[4] = "old";
    check(!rk_match(self, rk_make(self, "{1, a, no}"), "{%, %, yes}", &n, &term));
    check(!rk_match(self, rk_make(self, "{1, [<<\"new\">>, 3]}"), "{%, [%, %]}", &n,
                    RK_INTO_TEXT(text, sizeof text), 4));
    check(n == 0 && rk_is_nil(term));
    check_string(text, "old");
}

STRESSED_TEST(values_must_be_equal_but_need_not_be_the_same_object) {
    rk_term alias = rk_alias(self);
    rk_term term = rk_make(self, "{[1], {2.5}, %}", alias);
    check(rk_match(self, term, "{%, %, %}", rk_make(self, "[1]"), rk_make(self, "{2.5}"), alias));
    check(!rk_match(self, term, "{%, _, _}", rk_make(self, "[2]")));
    check(!rk_match(self, term, "{_, _, %}", rk_make_ref(self)));
    check(rk_match(self, term, "{[_First | []], {%}, _}", 2.5));
    check(!rk_match(self, term, "{_, _}"));
    check(!rk_match(self, term, "[_ | _]"));
    check(!rk_match(self, term, "{[_, _ | _], _, _}"));
    check(!rk_match(self, term, "{_, {_, _}, _}"));
}

PROCESS_TEST(the_non_term_matches_nothing) {
    rk_term term = RK_NIL;
    check(!rk_match(self, RK_NONE, "_"));
    check(!rk_match(self, RK_NONE, "%", &term));
    check(!rk_match(self, RK_NONE, "%", RK_NONE));
    check(!rk_match(self, rk_make(self, "{[a]}"), "{%}", RK_NONE));
    check(!rk_match(self, rk_make(self, "#{a => 1}"), "#{% => _}", RK_NONE));
}

STRESSED_TEST(a_map_matches_if_it_has_the_keys) {
    rk_term map = rk_make(self, "#{a => 1, <<\"b\">> => #{c => [2]}, {k} => 3, 1.5 => 4}");
    for (int round = 0; round < 2; round++) {
        int a = 0, b = 0, c = 0, d = 0;
        check(rk_match(self, map, "#{}"));
        check(rk_match(self, map, "#{1.5 := %, % => %, <<\"b\">> => #{c => [%]}, a => %}", &d,
                       rk_make(self, "{k}"), &c, &b, &a));
        check(a == 1 && b == 2 && c == 3 && d == 4);
        check(rk_match(self, map, "#{% => _, % => 1}", RK_AS_TEXT("b"), RK_AS_ATOM("a")));
        check(!rk_match(self, map, "#{a => 2}"));
        check(!rk_match(self, map, "#{a => 1, missing => _}"));
        for (int i = 0; i < 100; i++)
            map = rk_map_put(self, map, rk_int(self, i), RK_NIL);
    }
    check(!rk_match(self, RK_NIL, "#{}"));
    check(!rk_match(self, RK_NIL, "#{a => _}"));
}

STRESSED_TEST(text_bytes_atoms_and_booleans_have_explicit_forms) {
    rk_term term = rk_make(self, "{<<\"abc\">>, <<1, 0>>, 'B', false}");
    char text[4];
    const uint8_t *bytes = NULL;
    const char *name = NULL;
    size_t size = 0;
    bool flag = true;
    check(rk_match(self, term, "{%, %, %, %}", RK_AS_TEXT("abc"), RK_AS_BYTES("\1", 2),
                   RK_AS_ATOM("B"), RK_AS_BOOL(0)));
    check(rk_match(self, term, "{%, %, %, %}", RK_INTO_TEXT(text, sizeof text),
                   RK_INTO_BYTES(&bytes, &size), RK_INTO_ATOM(&name), &flag));
    check(!rk_match(self, term, "{%, _, _, _}", RK_INTO_TEXT(text, 3)));
    check(!rk_match(self, term, "{_, %, _, _}", RK_INTO_TEXT(text, sizeof text)));
    check(!rk_match(self, term, "{%, _, _, _}", RK_AS_TEXT("ab")));
    check(!rk_match(self, term, "{%, _, _, _}", RK_INTO_ATOM(&name)));
    check(!rk_match(self, term, "{_, _, %, _}", RK_INTO_BYTES(&bytes, &size)));
    check(!rk_match(self, term, "{_, _, %, _}", &flag));
    check(!rk_match(self, term, "{_, _, %, _}", RK_AS_ATOM("unheard_of")));
    check(rk_is_none(rk_existing_atom("unheard_of", 10)));
    rk_collect(self);
    check_string(text, "abc");
    check_string(name, "B");
    check(size == 2 && bytes[0] == 1 && !flag);
}

PROCESS_TEST(a_null_pointer_tests_but_stores_nothing) {
    check(rk_match(self, rk_make(self, "{1}"), "{%}", (int *)NULL));
    check(rk_match(self, rk_make(self, "[1.0]"), "[%]", (double *)NULL));
    check(!rk_match(self, rk_make(self, "{a}"), "{%}", (int *)NULL));
}

STRESSED_TEST(arguments_are_evaluated_once_and_patterns_nest) {
    int a = 0, b = 0, c = 0;
    rk_term term = rk_make(self, "{%, %}", a++, rk_make(self, "[%]", rk_make(self, "{%}", b++)));
    check(rk_match(self, (c++, term), "{0, [{0}]}"));
    check(a == 1 && b == 1 && c == 1);
    term = rk_make(self, "[%,%,%,%,%,%,%,%,%,%,%,%,%,%,%,%,%,%,%,%,%,%,%,%]", 1, 2, 3, 4, 5, 6, 7,
                   8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24);
    check_int(rk_length(term), RK_PATTERN_MAX_ARGS);
    check_term(self, rk_head(rk_reverse(self, term)), "24");
}

/* Random patterns, which take every shortcut, against a plain account of what they mean */

typedef struct {
    char text[2048];
    size_t count;
    uint8_t kinds[RK_PATTERN_MAX_ARGS];
    rk_arg args[RK_PATTERN_MAX_ARGS];
    rk_term values[RK_PATTERN_MAX_ARGS];
    bool for_matching;
    bool differs; /* whether the term was made not to match */
} random_case;

static void add_text(random_case *c, const char *text) {
    memcpy(c->text + strlen(c->text), text, strlen(text) + 1);
}

static rk_term random_leaf(rk_proc *self, random_case *c) {
    int64_t n = (int64_t)random_bits() >> (random_below(8) ? 40 : 0);
    rk_term term = rk_int(self, n);
    uint64_t choice = random_below(c->for_matching ? 9 : 5);
    if (choice == 0 || choice == 8 || c->count == RK_PATTERN_MAX_ARGS) {
        add_text(c, choice == 8 ? "_" : "tag");
        if (choice == 8)
            return term;
        term = rk_atom("tag");
    } else {
        static const uint8_t kinds[] = {
            0,           RK_ARG_TERM,      RK_ARG_INT,        RK_ARG_UINT,
            RK_ARG_BOOL, RK_ARG_INTO_TERM, RK_ARG_INTO_INT64, RK_ARG_INTO_INT64};
        uint8_t kind = kinds[choice];
        add_text(c, "%");
        c->args[c->count].integer = kind == RK_ARG_BOOL ? n % 3 : n;
        if (kind == RK_ARG_TERM)
            c->args[c->count].term = rk_int(self, n);
        if (kind == RK_ARG_UINT || kind == RK_ARG_BOOL)
            term = kind == RK_ARG_BOOL ? rk_bool(n % 3 != 0) : rk_uint(self, (uint64_t)n);
        c->values[c->count] = term;
        c->kinds[c->count++] = kind;
        if (kind == RK_ARG_INTO_TERM)
            return term;
    }
    if (!c->for_matching || random_below(12) > 0)
        return term;
    c->differs = true;
    return random_below(2) ? rk_atom("other") : rk_tuple2(self, term, term);
}

static rk_term random_term(rk_proc *self, random_case *c, unsigned depth) {
    if (depth == 3 || random_below(4) >= (depth == 0 ? 3 : 1))
        return random_leaf(self, c);
    rk_term items[5];
    size_t count = random_below(RK_COUNT_OF(items) + 1);
    bool is_list = random_below(4) == 0;
    add_text(c, is_list ? "[" : "{");
    for (size_t i = 0; i < count; i++) {
        add_text(c, i > 0 ? "," : "");
        items[i] = random_term(self, c, depth + 1);
    }
    add_text(c, is_list ? "]" : "}");
    return is_list ? rk_list(self, count, items) : rk_tuple(self, count, items);
}

static void check_random_match(rk_proc *self, random_case *c, rk_pattern *pattern, rk_term term) {
    rk_arg bound[RK_PATTERN_MAX_ARGS] = {0};
    for (size_t i = 0; i < c->count; i++)
        if (rk__kind_binds(c->kinds[i]))
            c->args[i].out = &bound[i];
    check_int(rk__case_test(&(rk_case){pattern, c->args}, term), !c->differs);
    for (size_t i = 0; i < c->count; i++)
        check_int(bound[i].integer, 0);
    check_int(rk_pattern_match(self, term, pattern, c->args), !c->differs);
    for (size_t i = 0; i < c->count; i++) {
        if (c->differs || !rk__kind_binds(c->kinds[i]))
            check_int(bound[i].integer, 0);
        else if (c->kinds[i] == RK_ARG_INTO_TERM)
            check_equal(self, bound[i].term, c->values[i]);
        else
            check_int(bound[i].integer, rk_int_value(c->values[i]));
    }
}

STRESSED_TEST(random_patterns_build_and_match_what_they_say) {
    for (int round = 0; round < (under_stress() ? 500 : 20000); round++) {
        random_case c = {.for_matching = round % 2};
        rk_term term = random_term(self, &c, 0);
        rk_pattern *pattern;
        check_ok(rk_pattern_new(self, c.text, c.kinds, c.count, &pattern));
        if (!c.for_matching)
            check_equal(self, rk_pattern_make(self, pattern, c.args), term);
        check_random_match(self, &c, pattern, term);
        rk_pattern_free(pattern);
    }
}

/* Receiving */

STRESSED_TEST(select_takes_the_oldest_match_and_binds_only_its_case) {
    int first = 0, second = 0;
    rk_send(self, rk_self(self), rk_make(self, "other"));
    rk_send(self, rk_self(self), rk_make(self, "{b, 2}"));
    rk_send(self, rk_self(self), rk_make(self, "{a, 1}"));
    check_int(rk_select(self, RK_NO_WAIT, RK_CASE("{a, %}", &first), RK_CASE("{_, %}", &second),
                        RK_CASE("{b, %}", &first)),
              2);
    check(first == 0 && second == 2);
    check_int(rk_select(self, RK_NO_WAIT, RK_CASE("absent")), 0);
    check(rk_expect(self, RK_NO_WAIT, "{a, %}", &first) && first == 1);
    check_term(self, rk_receive(self, RK_NO_WAIT), "other");
}

#define VALUES_OF(...) RK__SCOPE(values_of(self, RK_CASE(__VA_ARGS__)))

static rk_term values_of(rk_proc *self, rk_case c) {
    rk__case_prepare(&c);
    return rk__case_values(self, &c);
}

static rk_term values_for(rk_proc *self, rk_term term, const char *text, double real, size_t size) {
    char buffer[8];
    int bound;
    return VALUES_OF("{%, %, %, %, %}", term, RK_AS_ATOM(text), real, RK_INTO_TEXT(buffer, size),
                     &bound);
}

STRESSED_TEST(the_values_of_a_case_differ_whenever_what_it_accepts_does) {
    rk_term values = values_for(self, RK_NIL, "a", 1.0, 8);
    check_equal(self, values_for(self, RK_NIL, "a", 1.0, 8), values);
    check(!rk_equal(values_for(self, RK_NONE, "a", 1.0, 8), values));
    check(!rk_equal(values_for(self, RK_NIL, "b", 1.0, 8), values));
    check(!rk_equal(values_for(self, RK_NIL, "a", 2.0, 8), values));
    check(!rk_equal(values_for(self, RK_NIL, "a", 1.0, 7), values));
    check(!rk_equal(VALUES_OF("a"), VALUES_OF("b")));
}

static bool case_requires(rk_case c, rk_term ref) {
    rk__case_prepare(&c);
    return rk__case_requires(&c, ref);
}

PROCESS_TEST(a_case_requires_the_references_that_it_compares_with) {
    rk_term ref = rk_make_ref(self);
    rk_term alias = rk_alias(self);
    check(RK__SCOPE(case_requires(RK_CASE("{[alias | %], _}", alias), rk__field(alias, 0))));
    check(RK__SCOPE(case_requires(RK_CASE("{%, %}", alias, ref), ref)));
    check(!RK__SCOPE(case_requires(RK_CASE("{%, %}", alias, &ref), ref)));
}

/* Mistakes */

static void make_mistake(rk_proc *self, rk_term which) {
    const char *null = NULL;
    int n;
    switch (rk_int_value(which)) {
    case 0:
        rk_make(self, "{%, %}", 1);
        break;
    case 1:
        rk_match(self, RK_NONE, "a", 1, 2);
        break;
    case 2:
        rk_expect(self, RK_NO_WAIT, "{a b}");
        break;
    case 3:
        rk_make(self, "{_}");
        break;
    case 4:
        rk_match(self, RK_NIL, "{Name}");
        break;
    case 5:
        rk_match(self, RK_NIL, "<<%/float>>", &n);
        break;
    case 6:
        rk_match(self, RK_NIL, "#{% => 1}", &n);
        break;
    case 7:
        rk_make(self, "{%, %}", 1, RK_NONE);
        break;
    case 8:
        rk_match(self, RK_NIL, "{%}", RK_AS_TEXT(null));
        break;
    default:
        rk_make(self, "%", RK_AS_ATOM("\377"));
        break;
    }
}

PROCESS_TEST(a_mistake_ends_the_process_and_says_what_and_where) {
    static const char *const causes[] = {"2 % but 1 argument, in the pattern",
                                         "0 % but 2 arguments",
                                         "column 4: expected ',' or '}'",
                                         "only a match can skip",
                                         "no variables: use % or _",
                                         "argument 1 must be a double or a float",
                                         "a key to match is",
                                         "argument 2 is RK_NONE",
                                         "argument 1 is a null pointer",
                                         "is not UTF-8"};
    for (size_t i = 0; i < 2 * RK_COUNT_OF(causes); i++) {
        rk_term reason = exit_reason_of(self, make_mistake, rk_uint(self, i / 2));
        check(rk_match(self, reason, "{badarg, _}"));
        check_term_contains(self, reason, "test_pattern.c:");
        check_term_contains(self, reason, causes[i / 2]);
    }
}

static void assert_ok(rk_proc *self, rk_term term) {
    rk_assert_match(self, term, "{ok, %}", &term);
    rk_exit(self, term);
}

PROCESS_TEST(an_asserting_match_binds_or_ends_the_process) {
    check_term(self, exit_reason_of(self, assert_ok, rk_make(self, "{ok, normal}")), "normal");
    check_term(self, exit_reason_of(self, assert_ok, rk_make(self, "{error, 1}")),
               "{badmatch, {error, 1}}");
    check_logged("test_pattern.c:");
    check_logged("{ok, %}");
    check_term(self, exit_reason_of(self, assert_ok, RK_NONE), "{badmatch, undefined}");
}

/* Without macros */

STRESSED_TEST(a_pattern_made_at_run_time_builds_and_matches) {
    char text[] = "{point, %, <<\"" LONG_TEXT "\">>}";
    rk_pattern *maker;
    rk_pattern *matcher;
    check_ok(rk_pattern_new(self, text, (uint8_t[]){RK_ARG_INT}, 1, &maker));
    check_ok(rk_pattern_new(self, text, (uint8_t[]){RK_ARG_INTO_INT16}, 1, &matcher));
    memset(text, 0, sizeof text);
    rk_term term = rk_pattern_make(self, maker, &(rk_arg){.integer = -4});
    check(rk_pattern_match(self, term, maker, &(rk_arg){.integer = -4}));
    rk_pattern_free(maker);
    int16_t x = 0;
    check(rk_pattern_match(self, term, matcher, &(rk_arg){.out = &x}));
    check_int(x, -4);
    rk_pattern_free(matcher);

    check_status(rk_pattern_new(self, "{a,", NULL, 0, &maker), RK_INVALID);
    check_term_contains(self, rk_reason(self), "{1,4,");
    check_status(rk_pattern_new(self, "%", (uint8_t[]){99}, 1, &maker), RK_INVALID);
}

PROCESS_TEST(the_widest_tuple_works_and_a_wider_one_is_refused) {
    for (size_t width = RK_PATTERN_MAX_PENDING; width <= RK_PATTERN_MAX_PENDING + 1; width++) {
        char text[4 * RK_PATTERN_MAX_PENDING] = "{0.5";
        for (size_t i = 1; i < width; i++)
            memcpy(text + 2 + 2 * i, ",1}", 4);
        rk_pattern *pattern = NULL;
        check_status(rk_pattern_new(self, text, NULL, 0, &pattern),
                     width == RK_PATTERN_MAX_PENDING ? RK_OK : RK_LIMIT);
        if (pattern) {
            check_term(self, rk_pattern_make(self, pattern, NULL), text);
            check(rk_pattern_match(self, rk_pattern_make(self, pattern, NULL), pattern, NULL));
        }
        rk_pattern_free(pattern);
    }
}

enum {
    RACED_SITES = 500
};

static void use_each_site(rk_proc *self, rk_term address) {
    rk_pattern *sites = (rk_pattern *)rk_uint_value(address);
    for (int i = 0; i < RACED_SITES; i++)
        check_term(self, rk_pattern_make(self, &sites[i], &(rk_arg){.integer = 1}), "{raced, 1}");
}

PROCESS_TEST_WITH(threads_may_reach_a_new_call_site_together, .schedulers = 4) {
    static const uint8_t kinds[] = {RK_ARG_INT, 0};
    static rk_pattern sites[RACED_SITES];
    for (int i = 0; i < RACED_SITES; i++)
        sites[i] = (rk_pattern){.text = "{raced, %}", .kinds = kinds, .file = __FILE__};
    rk_term ref;
    for (int i = 0; i < 4; i++)
        rk_spawn_monitor(self, use_each_site, rk_uint(self, (uintptr_t)sites), &ref);
    for (int i = 0; i < 4; i++)
        check(rk_expect(self, RK_FOREVER, "{'DOWN', _, process, _, normal}"));
}
