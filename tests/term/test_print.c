/* test_print.c: terms as text. */
#include "support/harness.h"
#include "support/probes.h"

#include "term/identity/origin.h"
#include "term/text/print.h"

#include <errno.h>
#include <float.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define check_text(term, expected) check_string(rk_c_string(self, rk_to_text(self, term)), expected)

static rk_term read_back(rk_proc *self, rk_term term) {
    rk_term text = rk_to_text(self, term);
    rk_term back;
    check_ok(rk_parse(self, (const char *)rk_binary_bytes(text), rk_binary_size(text), &back));
    return back;
}

STRESSED_TEST(compound_terms_have_erlangs_syntax) {
    check_text(rk_make(self, "{ok, [], {}, #{}, [1, [-2] | t], \"ab\"}"),
               "{ok,[],{},#{},[1,[-2]|t],[97,98]}");
    check_text(rk_make(self, "#{b => [x], a => #{1 => 2}}"), "#{a => #{1 => 2},b => [x]}");
    check_text(rk_make(self, "[%, %, 0]", INT64_MIN, UINT64_MAX),
               "[-9223372036854775808,18446744073709551615,0]");
    check_text(rk_make(self, "100000000000000000000000000000000000001"),
               "100000000000000000000000000000000000001");
}

TEST(atoms_are_quoted_where_erlang_needs_it_and_need_no_runtime) {
    static const char *const rows[][2] = {{"a_B@9", "a_B@9"},
                                          {"", "''"},
                                          {"Ok", "'Ok'"},
                                          {"a b", "'a b'"},
                                          {"end", "'end'"},
                                          {"maybe", "'maybe'"},
                                          {"été", "été"},
                                          {"Été", "'Été'"},
                                          {"ж", "'ж'"},
                                          {"it's\\", "'it\\'s\\\\'"},
                                          {"\n\033\001\177\302\205", "'\\n\\e\\001\\d\\205'"},
                                          {"a\342\200\250", "'a\\x{2028}'"}};
    for (size_t i = 0; i < RK_COUNT_OF(rows); i++) {
        char text[RK_BRIEF_SIZE];
        check_string(rk__brief(rk_atom(rows[i][0]), text), rows[i][1]);
    }
}

PROCESS_TEST(binaries_are_text_only_if_all_of_them_is) {
    check_text(rk_text(self, ""), "<<>>");
    check_text(rk_text(self, "say \"a\\b\"\r\n"), "<<\"say \\\"a\\\\b\\\"\\r\\n\">>");
    check_text(rk_text(self, "né"), "<<\"né\"/utf8>>");
    check_text(rk_binary(self, "a\0", 2), "<<97,0>>");
    check_text(rk_text(self, "a\351"), "<<97,233>>");
    check_text(rk_text(self, "\357\277\277"), "<<239,191,191>>");
}

static void check_floats(rk_proc *self) {
    static const struct {
        double value;
        const char *text;
    } rows[] = {{0.0, "0.0"},
                {-0.0, "-0.0"},
                {0.1, "0.1"},
                {100.0, "100.0"},
                {1000.0, "1.0e3"},
                {-123.456, "-123.456"},
                {0.0001, "0.0001"},
                {0.00001, "1.0e-5"},
                {1e23, "1.0e23"},
                {0.1 + 0.2, "0.30000000000000004"},
                {0x1p-44, "5.684341886080802e-14"},
                {DBL_TRUE_MIN, "5.0e-324"},
                {DBL_MAX, "1.7976931348623157e308"}};
    for (size_t i = 0; i < RK_COUNT_OF(rows); i++) {
        rk_term number = rk_float(self, rows[i].value);
        check_text(number, rows[i].text);
        check_equal(self, read_back(self, number), number);
    }
}

PROCESS_TEST(floats_have_the_fewest_digits_that_read_back) {
    check_floats(self);
    check_text(rk_make(self, "{%, %, %}", INFINITY, -INFINITY, NAN),
               "{#Float<inf>,#Float<-inf>,#Float<nan>}");
    for (int i = 0; i < 5000; i++) {
        rk_arg random = {.natural = random_bits()};
        if (isfinite(random.real))
            check_equal(self, read_back(self, rk_float(self, random.real)),
                        rk_float(self, random.real));
    }
}

TEST(floats_ignore_the_locale) {
#ifndef __GLIBC__
    skip_test("musl has a decimal point in every locale");
#endif
    char command[1024];
    (void)snprintf(command, sizeof command, "localedef -i de_DE -f ISO-8859-1 '%s/comma'",
                   scratch_dir());
    setenv("LOCPATH", scratch_dir(), 1);
    if (system(command) != 0 || !setlocale(LC_NUMERIC, "comma"))
        skip_test("no locale with a decimal comma can be made");
    check_string(localeconv()->decimal_point, ",");
    run_as_process(check_floats, NULL);
}

PROCESS_TEST(integers_of_any_size_read_back) {
    static char text[100000];
    for (size_t digits = 15; digits < sizeof text - 4; digits = digits * 3 / 2) {
        char *at = mempcpy(text, "-16#", 4);
        for (size_t i = 0; i < digits; i++)
            at[i] = "123456789ABCDEF"[random_below(15)];
        rk_term big;
        check_ok(rk_parse(self, text, 4 + digits, &big));
        check_equal(self, read_back(self, big), big);
    }
}

PROCESS_TEST(identities_say_what_they_are) {
    static const rk_resource_type type = {.name = "file\n"};
    rk_term remote;
    check_ok(rk__remote_pid((rk__origin){.node = rk_atom("a@b"), .high = 2}, 81, &remote));
    check_text(remote, "<a@b.81.2>");
    check_text(rk__immediate(RK_IMM_PID, 7 << 20 | 3), "<0.7.3>");
    check_term_contains(self, rk_make_ref(self), "#Ref<0.");
    check_term_contains(self, rk_alias(self), "#Ref<0.");
    check_term_contains(self, rk_resource_new(self, &type, 8, 0), "#Resource<file\\n.");
    check_text(RK_NONE, "#None<>");
}

PROCESS_TEST(text_that_does_not_fit_is_cut_between_characters) {
    static const char *const expected[] = {"x",    "",     ".",     "..",    "...",
                                           "'...", "'...", "'ж...", "'ж...", "'жжж'"};
    for (size_t size = 0; size < RK_COUNT_OF(expected); size++) {
        char buffer[16] = "x";
        size_t length = rk_format(buffer, size, rk_atom("жжж"));
        check_int(length, rk__min(size, 8));
        check_string(buffer, expected[size]);
    }
}

PROCESS_TEST(a_graph_with_too_many_paths_is_cut_at_once) {
    rk_term graph = RK_NIL;
    for (int i = 0; i < 100; i++)
        graph = rk_tuple2(self, graph, graph);
    char text[RK_BRIEF_SIZE];
    check_int(strlen(rk__brief(graph, text)), RK_BRIEF_SIZE - 1);
    check_contains(text, "{{[],[]},{[],[]}}");
    check_string(text + RK_BRIEF_SIZE - 4, "...");
}

static void print_all_paths(rk_proc *self, rk_term leaf) {
    rk_term graph = leaf;
    for (int i = 0; i < 40; i++)
        graph = i % 2 ? rk_make(self, "[% | {%}]", graph, graph)
                      : rk_make(self, "#{a => %, b => %}", graph, graph);
    rk_to_text(self, graph);
}

PROCESS_TEST(text_that_would_be_too_long_is_refused_before_it_is_made) {
    long before = status_figure("VmHWM");
    rk_term reason = exit_reason_of(self, print_all_paths, RK_NIL);
    check(rk_match(self, reason, "{system_limit, _}"));
    check_range(status_figure("VmHWM") - before, 0, 256 << 10); /* KiB */
}

PROCESS_TEST(long_text_with_shared_parts_is_whole) {
    rk_term graph = rk_make(self, "leaf");
    for (int i = 0; i < 20; i++)
        graph = rk_tuple2(self, graph, graph);
    check_int(rk_binary_size(rk_to_text(self, graph)), (7 << 20) - 3);
}

PROCESS_TEST(deep_terms_and_large_maps_read_back) {
    rk_term deep = RK_NIL;
    rk_term map = rk_map_new(self);
    for (int i = 0; i < 50000; i++)
        deep = rk_make(self, "{[#{k => %}]}", deep);
    for (int i = 0; i < 2000; i++)
        map = rk_map_put(self, map, rk_int(self, i), rk_make(self, "{%}", -i));
    check(rk_equal(read_back(self, deep), deep));
    check_equal(self, read_back(self, map), map);
}

PROCESS_TEST(printing_to_a_file_writes_all_or_reports_why_not) {
    rk_term list = RK_NIL;
    for (int i = 0; i < 5000; i++)
        list = rk_make(self, "[% | %]", i, list);
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    check(rk_print(file, list));
    check_int(fclose(file), 0);
    check_text(list, text);
    free(text);

    file = fopen("/dev/full", "w");
    check(!rk_print(file, list));
    check_int(errno, ENOSPC);
    (void)fclose(file);
}
