/* bit_syntax.c: tries each case in a file that bit_syntax.escript wrote, and prints how many built,
 * matched and did not match. It ends abnormally at the first whose result is not Erlang's. */
#include <rookery.h>
#include <string.h>

static rk_pattern *compile(rk_proc *self, rk_term text, uint8_t kind, size_t count) {
    uint8_t kinds[RK_PATTERN_MAX_ARGS];
    memset(kinds, kind, sizeof kinds);
    rk_pattern *pattern;
    if (rk_pattern_new(self, rk_c_string(self, text), kinds, count, &pattern) != RK_OK)
        rk_exit(self, rk_make(self, "{%, %}", text, rk_reason(self)));
    return pattern;
}

static rk_term make(rk_proc *self, rk_term text, rk_term values) {
    rk_arg args[RK_PATTERN_MAX_ARGS];
    size_t count = 0;
    RK_FOR_EACH(value, values)
        args[count++].term = value;
    rk_pattern *pattern = compile(self, text, RK_ARG_TERM, count);
    rk_term made = rk_pattern_make(self, pattern, args);
    rk_pattern_free(pattern);
    return made;
}

static rk_term match(rk_proc *self, rk_term text, size_t count, rk_term subject) {
    rk_term fields[RK_PATTERN_MAX_ARGS];
    rk_arg args[RK_PATTERN_MAX_ARGS];
    for (size_t i = 0; i < count; i++)
        args[i].out = &fields[i];
    rk_pattern *pattern = compile(self, text, RK_ARG_INTO_TERM, count);
    bool matched = rk_pattern_match(self, subject, pattern, args);
    rk_pattern_free(pattern);
    return matched ? rk_list(self, count, fields) : rk_make(self, "nomatch");
}

static void try_cases(rk_proc *self, rk_term argv) {
    rk_term file, cases;
    if (rk_file_read_all(self, rk_c_string(self, rk_head(argv)), &file) != RK_OK ||
        rk_parse_all(self, (const char *)rk_binary_bytes(file), rk_binary_size(file), NULL,
                     &cases) != RK_OK)
        rk_exit(self, rk_reason(self));
    long built = 0, matched = 0, unmatched = 0;
    RK_FOR_EACH(each, cases) {
        rk_term text, input, expected, found;
        size_t count;
        if (rk_match(self, each, "{make, %, %, %}", &text, &input, &expected)) {
            found = make(self, text, input);
            built++;
        } else {
            rk_assert_match(self, each, "{match, %, %, %, %}", &text, &count, &input, &expected);
            found = match(self, text, count, input);
            ++*(rk_is_atom(found) ? &unmatched : &matched);
        }
        if (!rk_equal(found, expected))
            rk_exit(self, rk_make(self, "{%, found, %}", each, found));
    }
    printf("%ld %ld %ld\n", built, matched, unmatched);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, try_cases);
}
