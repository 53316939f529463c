/* replay: reads a `{Call, Result}` from each line, makes the call on a table, and compares the
 * results. ets.escript writes the lines. */
#include <rookery.h>

#include <stdio.h>
#include <stdlib.h>

static rk_term or_none(rk_term term) {
    return rk_is_none(term) ? rk_atom("none") : term;
}

static rk_term entries_in(rk_proc *self, rk_term table, const rk_table_range *range) {
    rk_term entries = RK_NIL, key, value;
    for (rk_table_cursor at = rk_table_begin(self, table, range);
         rk_table_next(self, &at, &key, &value);)
        entries = rk_cons(self, rk_tuple2(self, key, value), entries);
    return rk_reverse(self, entries);
}

static rk_term perform(rk_proc *self, rk_term table, rk_term call) {
    rk_term key, value, other;
    rk_table_range range = {0};
    int64_t number;
    if (rk_match(self, call, "{put, %, %}", &key, &value))
        return rk_bool(rk_table_try_put(self, table, key, value, NULL) == RK_OK);
    if (rk_match(self, call, "{put_new, %, %}", &key, &value))
        return rk_bool(rk_table_try_put(self, table, key, value,
                                        &(rk_table_put_options){.if_absent = true}) == RK_OK);
    if (rk_match(self, call, "{update, %, %}", &key, &value))
        return rk_bool(rk_table_try_put(self, table, key, value,
                                        &(rk_table_put_options){.if_present = true}) == RK_OK);
    if (rk_match(self, call, "{swap, %, %, %}", &key, &other, &value))
        return rk_bool(rk_table_compare_and_swap(self, table, key, other, value) == RK_OK);
    if (rk_match(self, call, "{add, %, %}", &key, &number))
        return rk_table_add(self, table, key, number, RK_FOREVER, &number) == RK_OK
                   ? rk_int(self, number)
                   : rk_atom("none");
    if (rk_match(self, call, "{get, %}", &key))
        return or_none(rk_table_get(self, table, key));
    if (rk_match(self, call, "{second, %}", &key))
        return rk_table_match(self, table, key, "{_, %}", &value) ? value : rk_atom("none");
    if (rk_match(self, call, "{take, %}", &key))
        return or_none(rk_table_take(self, table, key));
    if (rk_match(self, call, "{delete, %}", &key))
        return rk_bool(rk_table_delete(self, table, key));
    if (rk_match(self, call, "{range, %, %, %}", &range.low, &range.high, &range.reverse))
        return entries_in(self, table, &range);
    if (rk_match(self, call, "all"))
        return rk_map_from_list(self, entries_in(self, table, NULL));
    if (rk_match(self, call, "clear"))
        rk_table_clear(self, table);
    return rk_uint(self, rk_table_size(self, table));
}

static void app(rk_proc *self, rk_term argv) {
    rk_term table = rk_table_new(
        self, &(rk_table_options){.ordered = rk_match(self, argv, "[<<\"ordered_set\">>]")});
    char *line = NULL;
    size_t room, count = 0;
    for (ssize_t size; (size = getline(&line, &room, stdin)) > 0; count++) {
        rk_term parsed, call, expected;
        if (rk_parse(self, line, (size_t)size, &parsed) != RK_OK)
            rk_exit(self, rk_reason(self));
        rk_assert_match(self, parsed, "{%, %}", &call, &expected);
        rk_term found = perform(self, table, call);
        if (!rk_equal(found, expected))
            rk_exit(self, rk_make(self, "{line, %, %, gave, %, instead_of, %}", count + 1, call,
                                  found, expected));
    }
    free(line);
    printf("%zu calls agree\n", count);
}

int main(int argc, char **argv) {
    return rk_main(argc, argv, app);
}
