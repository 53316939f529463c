/* test_pattern_cxx.cpp: every pattern macro and argument form, from C++. */
#include "support/harness.h"

#include <string>

enum class colour : uint8_t {
    red = 3
};

template <typename T> static T through_a_term(rk_proc *self, T value) {
    T back{};
    rk_assert_match(self, rk_make(self, "{%}", value), "{%}", &back);
    return back;
}

STRESSED_TEST(arguments_take_their_types) {
    const std::string text = "hi";
    const long constant = -1;
    int count = 0;
    check_term(self, rk_make(self, "ok"), "ok");
    check_term(self,
               rk_make(self, "{%, %, %, %, [% | %]}", constant, count++, true, colour::red, 1.5F,
                       rk_make(self, "[%]", UINT64_MAX)),
               "{-1, 0, true, 3, [1.5, 18446744073709551615]}");
    check_int(count, 1);
    check_term(self,
               rk_make(self, "{%, %, %, %}", RK_AS_TEXT(text.c_str()), RK_AS_BYTES(text.data(), 1),
                       RK_AS_ATOM("a"), RK_AS_BOOL(count)),
               "{<<\"hi\">>, <<\"h\">>, a, true}");
    check_int(through_a_term(self, short{-5}), -5);
    check(through_a_term(self, 0.25) == 0.25);
    check(through_a_term(self, true));
}

STRESSED_TEST(receiving_binds) {
    char text[8] = "";
    const char *bytes = nullptr;
    const char *name = nullptr;
    size_t size = 0;
    rk_term rest = RK_NONE;
    auto post = [self](rk_term message) { rk_send(self, rk_self(self), message); };
    post(rk_make(self, "[first, 2]"));
    post(rk_make(self, "{<<\"ab\">>, <<\"cd\">>, ef}"));
    check_int(rk_select(self, RK_NO_WAIT, RK_CASE("stop"),
                        RK_CASE("{%, %, %}", RK_INTO_TEXT(text, sizeof text),
                                RK_INTO_BYTES(&bytes, &size), RK_INTO_ATOM(&name))),
              2);
    check(text + std::string(bytes, size) + name == "abcdef");
    check(rk_expect(self, RK_SECONDS(5), "[first | %]", &rest));
    check(rk_match(self, rest, "[2]"));
    check(!rk_expect(self, RK_NO_WAIT, "_"));
}

PROCESS_TEST(cases_take_names_and_conditions) {
    enum {
        first = 5,
        second
    };
    int value = 0;
    rk_send(self, rk_self(self), rk_make(self, "<<%:16>>", 300));
    check_int(rk_select(self, RK_NO_WAIT, RK_CASE_AS(first, RK_CASE_IF(value > 0, "_")),
                        RK_CASE_AS(second, RK_CASE("<<%:16>>", &value))),
              second);
    check_int(value, 300);
}

PROCESS_TEST(an_asserted_receive_and_an_unpacked_tuple_bind) {
    rk_term pair = RK_NONE;
    rk_send(self, rk_self(self), rk_make(self, "{pair, {7, true}}"));
    rk_assert_receive(self, RK_NO_WAIT, "{pair, %}", &pair);
    RK_UNPACK(self, pair, (long, number), (bool, flag));
    check(number == 7 && flag);
}
