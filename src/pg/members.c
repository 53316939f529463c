/* members.c: see members.h. Among terms an integer comes before every pid and `[]` after, so those
 * two bound the keys of a group. */
#include "pg/members.h"

#include "rookery/table.h"
#include "rookery/term.h"
#include "term/core/atom.h"
#include "term/core/data.h"
#include "term/core/measure.h"
#include "term/etf/external.h"

#include <math.h>

#define MAX_GROUP_BYTES ((size_t)1 << 20)

/* The one key that is no tuple, and so the first. A program's own table is not taken for ours. */
static rk_term open_mark(rk_proc *self) {
    return rk_make(self, "'$pg'");
}

/* The first element of a group's keys. The groups 1.0 and 1 are level in a table, where their
 * members would mingle. So a group that could be or hold a float becomes the key of a map, since
 * those are compared exactly. */
static rk_term prefix_of(rk_proc *self, rk_term group) {
    bool is_plain = rk__is_immediate(group) || rk__is_binary(group);
    return is_plain ? group : rk_map(self, 1, (rk_term[]){group, RK_NIL});
}

static rk_term group_of(rk_term prefix) {
    if (rk_is_map(prefix))
        RK_FOR_EACH_PAIR(group, nothing, prefix)
            return group;
    return prefix;
}

rk_status rk__members_new(rk_proc *self, rk_term scope, rk_term *table) {
    return rk_table_try_new(self, &(rk_table_options){.name = scope, .ordered = true}, table);
}

void rk__members_open(rk_proc *self, rk_term table) {
    rk_table_put(self, table, open_mark(self), RK_ATOM(true));
}

rk_term rk__members_find(rk_proc *self, rk_term scope) {
    rk_term table = rk_table_whereis(self, scope);
    return !rk__is_none(table) && rk_table_has(self, table, open_mark(self)) ? table : RK_NONE;
}

void rk__members_count(rk_proc *self, rk_term table, rk_term group, rk_term pid, int change) {
    rk_term key = rk_tuple2(self, prefix_of(self, group), pid);
    rk_term before = rk_table_get(self, table, key);
    int64_t joins = (rk__is_none(before) ? 0 : rk__small_value(before)) + change;
    if (joins > 0)
        rk_table_put(self, table, key, rk__small(joins));
    else
        rk_table_delete(self, table, key);
}

rk_term rk__members_of(rk_proc *self, rk_term table, rk_term group) {
    rk_term prefix = prefix_of(self, group);
    rk_table_range range = {rk_tuple2(self, prefix, rk__small(0)), rk_tuple2(self, prefix, RK_NIL)};
    rk_term members = RK_NIL, key, joins;
    for (rk_table_cursor at = rk_table_begin(self, table, &range);
         rk_table_next(self, &at, &key, &joins);)
        for (int64_t left = rk__small_value(joins); left > 0; left--)
            members = rk_cons(self, rk__field(key, 1), members);
    return members;
}

rk_term rk__members_groups(rk_proc *self, rk_term table) {
    rk_term groups = RK_NIL, key;
    for (rk_table_range rest = {.low = rk_make(self, "{}")};;) {
        rk_table_cursor at = rk_table_begin(self, table, &rest);
        if (!rk_table_next(self, &at, &key, NULL))
            return rk_reverse(self, groups);
        groups = rk_cons(self, group_of(rk__field(key, 0)), groups);
        rest.low = rk_tuple2(self, rk__field(key, 0), RK_NIL);
    }
}

static rk__portion portion_of_group(rk_term term) {
    switch (rk_type_of(term)) {
    case RK_TYPE_RESOURCE:
    case RK_TYPE_PLACEHOLDER:
    case RK_TYPE_CHANNEL:
    case RK_TYPE_RECORD:
        return (rk__portion){.is_wrong = true};
    case RK_TYPE_FLOAT: {
        double value = rk_float_value(term);
        return (rk__portion){.size = sizeof value,
                             .is_wrong = !isfinite(value) || (value == 0 && signbit(value))};
    }
    case RK_TYPE_BINARY:
        return (rk__portion){.size = 1 + rk__bytes_of(term).size};
    default:
        if (rk__boxed_is(term, RK_BOX_BIG))
            return (rk__portion){.size = rk__field_count(term) * sizeof(uint64_t),
                                 .is_wrong = rk__field_count(term) > RK_PORTABLE_LIMBS};
        return (rk__portion){.size = 1, .has_parts = !rk__is_immediate(term)};
    }
}

bool rk__group_can_travel(rk_term group) {
    return rk__is_immediate(group) ||
           rk__check_size(group, portion_of_group, MAX_GROUP_BYTES) == RK_OK;
}
